"""Byte-compile groups of identical files, read as JSON from standard input."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import py_compile
import shutil
import sys


def main() -> None:
    for first, *others in json.load(sys.stdin):
        # A file that does not compile fails when it is imported, where the error is shown.
        with contextlib.suppress(py_compile.PyCompileError, OSError):
            compiled = importlib.util.cache_from_source(first)
            # Neither side's path is stored, so that importing costs both the same.
            mode = py_compile.PycInvalidationMode.CHECKED_HASH
            py_compile.compile(first, compiled, "source.py", doraise=True, invalidation_mode=mode)
            for other in others:
                copy = importlib.util.cache_from_source(other)
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                shutil.copyfile(compiled, copy)
