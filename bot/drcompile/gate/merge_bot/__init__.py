"""Decisions about other checks, stacks, `merge` and `revert`."""
