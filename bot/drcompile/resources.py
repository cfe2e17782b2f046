"""Where the files that ship with Dr. Compile are."""

from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).resolve().parent
WORKER = str(PACKAGE / "worker" / "start.py")


def shipped(folder: Literal["benchmarks", "workflows"]) -> Path:
    """Find a folder that is inside the package in a wheel, and at the top of a checkout."""
    in_wheel = PACKAGE / "_shipped" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / folder
