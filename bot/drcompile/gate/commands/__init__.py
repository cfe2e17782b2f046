"""Parsing a comment command, and deciding whether its author may give it."""
