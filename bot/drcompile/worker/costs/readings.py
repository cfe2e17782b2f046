"""What the watchers of costs write their results into."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Iterable, Mapping
from types import FrameType
from typing import TYPE_CHECKING

from ..errors import WORKER_FOLDER

if TYPE_CHECKING:
    from ..protocol import CostPart, CostReading

Stack = tuple[tuple[str, int], ...]
"""Files and lines, with the innermost last."""

MAX_PARTS = 5000
_NOT_SHOWN = (WORKER_FOLDER, "<frozen ")


class Readings:
    """The amount of each measure in one call, and the parts that it is made of."""

    def __init__(self, *, explain: bool = False) -> None:
        self.explain = explain
        """Whether to find the parts even where that distorts the amounts."""
        self.by_measure: dict[str, CostReading] = {}

    def add(self, measure: str, amount: float, parts: Iterable[CostPart] = ()) -> None:
        largest = sorted(parts, key=lambda part: -part["amount"])[:MAX_PARTS]
        self.by_measure[measure] = {"amount": max(amount, 0), "parts": largest}


def named_parts(amounts: Mapping[str, float]) -> list[CostPart]:
    return [{"name": name, "amount": amount} for name, amount in amounts.items()]


def line_parts(amounts: Mapping[Stack, float]) -> list[CostPart]:
    """Make a part for each stack. Its source identifies a line that an edit has moved."""
    parts: list[CostPart] = []
    for stack, amount in amounts.items():
        shown = [
            (file, line, linecache.getline(file, line).strip()[:200])
            for file, line in stack
            if not file.startswith(_NOT_SHOWN)
        ]
        if shown:
            parts.append({"name": "", "amount": amount, "stack": shown})
    return parts


def stack_of(frame: FrameType | None) -> Stack:
    places = []
    while frame:
        places.append((frame.f_code.co_filename, frame.f_lineno or 0))
        frame = frame.f_back
    return tuple(reversed(places))


def never_compile(*functions: Callable[..., object]) -> None:
    """Tell Dynamo, if it is loaded, to skip functions that may run inside compiled code."""
    if "torch._dynamo" in sys.modules:
        from ..probing.dynamo_tracing import never_trace

        never_trace(sys.modules["torch._dynamo"], functions)
