"""The entry points of the workflow jobs."""
