"""Everything that talks to GitHub: its APIs, the Actions runtime and the workflow jobs."""
