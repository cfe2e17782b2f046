"""The two passes of a profile, each in a sample of its own. Other samples never import this."""

from __future__ import annotations

import dis
import sys
from types import CodeType
from typing import Any

from ..errors import WORKER_FOLDER, BenchmarkError
from ..sampling import counter
from ..sampling.counter import Meter, Read
from .call_tracer import CallMeter
from .stack_sampler import StackMeter

_RESUME = dis.opmap.get("RESUME")


def meter_for(request: dict[str, Any], read: Read) -> Meter:
    if "torch._dynamo" in sys.modules:
        from .. import torch_adapter

        # These run in the middle of compiled code, where Dynamo would compile them too.
        torch_adapter.never_compile(
            StackMeter._tick, StackMeter._arm, counter._read_perf_event, read
        )
    if request["profile"]["pass"] == "stacks":
        return StackMeter(read, request["counter"], request["profile"]["expected"])
    return CallMeter(read)


def result(meter: Meter) -> dict[str, Any]:
    """The profile, for profile_merge.py. Functions are given as indexes into `codes`."""
    # What it missed would all be charged to native code.
    if isinstance(meter, StackMeter | CallMeter) and meter.disturbed:
        raise BenchmarkError(
            "The benchmark uses SIGALRM or the profile hook, which a profile needs."
        )
    table = _Codes()
    found: dict[str, Any] = {}
    if isinstance(meter, StackMeter):
        found = {"ticks": meter.ticks, "nodes": _tree(meter, table)}
    elif isinstance(meter, CallMeter):
        found["calls"] = [
            [table.place(code), calls, own, [[table.place(c), n] for c, n in callees]]
            for code, calls, own, callees in meter.functions()
        ]
    return {**found, "codes": table.rows, "worker": WORKER_FOLDER}


class _Codes:
    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._places: dict[int, int] = {}

    def place(self, code: CodeType) -> int:
        if id(code) not in self._places:
            self._places[id(code)] = len(self.rows)
            last = max((line or 0 for _, _, line in code.co_lines()), default=0)
            qualified = getattr(code, "co_qualname", None)
            self.rows.append([code.co_name, qualified, code.co_filename, code.co_firstlineno, last])
        return self._places[id(code)]


def _tree(meter: StackMeter, table: _Codes) -> list[list[Any]]:
    """Rows of [parent, code, line, weight], parents first. Row 0 is the root."""
    nodes: list[list[Any]] = [[0, None, 0, 0.0]]
    children: list[dict[tuple[int, int], int]] = [{}]
    lines: dict[tuple[int, int], int] = {}
    for (ids, offsets), weight in meter.weights.items():
        # Python handles a signal on entering a function, so it came before that call.
        skip = 1 if ids and _entering(meter.codes[ids[0]], offsets[0]) else 0
        at = 0
        for spot in zip(ids[skip:][::-1], offsets[skip:][::-1], strict=True):
            try:
                at = children[at][spot]
            except KeyError:
                code = meter.codes[spot[0]]
                if spot not in lines:
                    lines[spot] = _line(code, spot[1])
                children[at][spot] = len(nodes)
                children.append({})
                nodes.append([at, table.place(code), lines[spot], 0.0])
                at = len(nodes) - 1
        nodes[at][3] += weight
    return nodes


def _entering(code: CodeType, offset: int) -> bool:
    return offset < 0 or code.co_code[offset] == _RESUME


def _line(code: CodeType, offset: int) -> int:
    for start, end, line in code.co_lines():
        if start <= offset < end:
            return line or 0
    return 0
