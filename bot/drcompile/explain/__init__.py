"""Pure: from two profiles to the causes of their difference."""
