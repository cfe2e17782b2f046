"""What the watchers of costs write their results into."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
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

    def __init__(self, explain: Collection[str] = ()) -> None:
        self._explain = explain
        self.by_measure: dict[str, CostReading] = {}

    def explains(self, *measures: str) -> bool:
        """Whether to find the parts of one of these, even where that distorts the amounts."""
        return any(measure in self._explain for measure in measures)

    def add(self, measure: str, amount: float, parts: Iterable[CostPart] = ()) -> None:
        largest = sorted(parts, key=lambda part: -part["amount"])[:MAX_PARTS]
        self.by_measure[measure] = {"amount": max(amount, 0), "parts": largest}


def named_parts(amounts: Mapping[str, float]) -> list[CostPart]:
    return [{"name": name, "amount": amount} for name, amount in amounts.items()]


def line_parts(amounts: Mapping[Stack, float]) -> list[CostPart]:
    """Make a part for each stack. Its source identifies a line that an edit has moved."""
    merged: dict[Stack, float] = {}
    for stack, amount in amounts.items():
        if shown := _innermost_by_folder(stack):
            merged[shown] = merged.get(shown, 0) + amount
    return [
        {"name": "", "amount": amount, "stack": [(*place, _source(*place)) for place in stack]}
        for stack, amount in merged.items()
    ]


def _innermost_by_folder(stack: Stack) -> Stack:
    """Shorten a stack, which may have hundreds of frames, but keep the project's nearest line."""
    by_folder: dict[str, tuple[str, int]] = {}
    for place in reversed(stack):
        if not place[0].startswith(_NOT_SHOWN):
            by_folder.setdefault(place[0].rpartition("/")[0], place)
    return tuple(reversed(by_folder.values()))


def _source(file: str, line: int) -> str:
    return linecache.getline(file, line).strip()[:200]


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
