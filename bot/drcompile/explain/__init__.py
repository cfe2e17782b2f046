"""Finds the causes of a change by comparing two profiles. No I/O."""
