"""Folders that sit at the top of the repository, and inside the package once installed."""

from pathlib import Path
from typing import Literal

PACKAGE = Path(__file__).resolve().parent


def shipped(folder: Literal["benchmarks", "workflows"]) -> Path:
    in_wheel = PACKAGE / "_shipped" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / folder


WORKER = str(PACKAGE / "worker" / "start.py")
