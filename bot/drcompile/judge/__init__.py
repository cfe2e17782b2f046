"""Turns samples and settings into verdicts, and decides when to stop sampling. No I/O."""
