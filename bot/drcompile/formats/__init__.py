"""Typed values that pass between the stages, and their files."""
