"""Taking one sample."""
