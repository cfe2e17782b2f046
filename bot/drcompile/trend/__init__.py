"""Turns history records into levels, creep and the next commit to bisect. No I/O."""
