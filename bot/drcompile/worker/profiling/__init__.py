"""Taking the profile of a benchmark."""
