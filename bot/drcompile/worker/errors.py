"""Turning what went wrong in a worker into a few lines for a person."""

from __future__ import annotations

import os
import traceback

WORKER_FOLDER = os.path.dirname(os.path.abspath(__file__))


class BenchmarkError(Exception):
    """The message says it all, so no traceback is shown."""


class UncountableBenchmark(BenchmarkError):
    """One benchmark cannot be counted, though its code may be sound."""


class UnsupportedEnvironment(BenchmarkError):
    """The fault of the machine or of the torch in use, and so of neither side."""


def describe(error: BaseException) -> str:
    if isinstance(error, BenchmarkError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((WORKER_FOLDER, "<frozen"))
    ]
    # Dynamo's messages run to pages, and only their start says what happened.
    message = "".join(traceback.format_exception_only(type(error), error)).splitlines()
    shown = [line for line in message if line.strip()][:8]
    return "".join(traceback.format_list(frames[-3:])) + "\n".join(shown)
