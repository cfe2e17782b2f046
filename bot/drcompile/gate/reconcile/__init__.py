"""Deciding which writes to GitHub a pull request still needs."""
