"""Pure: from samples and settings to verdicts, and when to stop sampling."""
