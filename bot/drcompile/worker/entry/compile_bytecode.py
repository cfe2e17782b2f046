"""Byte-compile groups of identical files, read as JSON from standard input."""

from __future__ import annotations

import importlib.util
import json
import marshal
import os
import struct
import sys


def main() -> None:
    """Compile each group's source once, and write the result beside every file of the group."""
    for group in json.load(sys.stdin):
        with open(group[0], "rb") as file:
            source = file.read()
        try:
            # Neither side's path is stored, so that importing costs both the same.
            code = marshal.dumps(compile(source, "source.py", "exec", dont_inherit=True))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue  # It fails when it is imported, where the error is shown.
        for path in group:
            _write(path, code)


def _write(path: str, code: bytes) -> None:
    """Write a .pyc that is checked by time and size. With a hash, comments would add to counts."""
    status, cache = os.stat(path), importlib.util.cache_from_source(path)
    header = struct.pack("<III", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size & 0xFFFFFFFF)
    os.makedirs(os.path.dirname(cache), exist_ok=True)
    # Replace the file, since in a reused build it may be a hard link to the merge base's.
    with open(f"{cache}.new", "wb") as file:
        file.write(importlib.util.MAGIC_NUMBER + header + code)
    os.replace(f"{cache}.new", cache)
