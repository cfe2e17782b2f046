"""Checkouts, environments, the counter and the workers."""
