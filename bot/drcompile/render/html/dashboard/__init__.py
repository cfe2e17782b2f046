"""The dashboard: a static site that shows the history."""
