"""The programs that start.py can run. Each has a `main`."""
