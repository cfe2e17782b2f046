"""Turns reports and history into Markdown, terminal output and HTML."""
