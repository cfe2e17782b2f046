"""The GitHub Actions runtime: events, outputs and artifacts."""
