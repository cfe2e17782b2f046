"""Loops that read GitHub, ask the gate what to write, and write it."""
