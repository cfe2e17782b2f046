"""Loading benchmark files."""
