"""The errors that a worker raises, and how any exception is described to the user."""

from __future__ import annotations

import os
import traceback

WORKER_FOLDER = os.path.dirname(os.path.abspath(__file__))


class BenchmarkError(Exception):
    """An error whose message explains it, so that no traceback is shown."""


class UncountableBenchmark(BenchmarkError):
    """One benchmark cannot be counted, though its code may be correct."""


class UnsupportedEnvironment(BenchmarkError):
    """The machine or the installed torch is at fault, and neither side's code is."""


def describe(error: BaseException) -> str:
    """A few lines about an exception: the project's last frames, and the start of the message."""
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
