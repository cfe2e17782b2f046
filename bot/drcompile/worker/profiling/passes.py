"""The two passes of a profile, each in a sample of its own. Other samples never import this."""

from __future__ import annotations

import dis
import sys
from types import CodeType
from typing import TYPE_CHECKING

from .. import source_stacks
from ..errors import WORKER_FOLDER, BenchmarkError
from ..sampling import counter
from ..sampling.counter import Meter, Read
from .call_tracer import CallMeter
from .compiled_source import SourceFinder, role_of
from .stack_sampler import StackMeter

if TYPE_CHECKING:
    from ..protocol import CallProfile, CodeRow, CounterSpec, ProfileRequest, StackProfile, StackRow

_RESUME = dis.opmap.get("RESUME")


def meter_for(request: ProfileRequest, spec: CounterSpec, read: Read) -> Meter:
    """The meter that records the requested pass."""
    if "torch._dynamo" in sys.modules:
        from .. import torch_adapter

        # These run in the middle of compiled code, where Dynamo would compile them too.
        torch_adapter.never_compile(
            StackMeter._tick, StackMeter._arm, counter._read_perf_event, read
        )
        torch_adapter.never_compile(SourceFinder.find, role_of, source_stacks.of_node)
    if request["kind"] == "stacks":
        return StackMeter(read, spec, request["expected_count"])
    return CallMeter(read)


def result(meter: Meter) -> StackProfile | CallProfile:
    """The pass that a meter from `meter_for` has recorded."""
    assert isinstance(meter, StackMeter | CallMeter)
    # Everything that the meter missed would be attributed to native code.
    if meter.disturbed:
        raise BenchmarkError(
            "The benchmark uses SIGALRM or the profile hook, which a profile needs."
        )
    table = _CodeTable()
    if isinstance(meter, StackMeter):
        return {
            "kind": "stacks",
            "nodes": _call_tree(meter, table),
            "ticks": meter.ticks,
            "source": [
                (stack, "guard_instructions" if for_guards else "instructions", weight)
                for (stack, for_guards), weight in meter.sources.items()
            ],
            "codes": table.rows,
            "worker_folder": WORKER_FOLDER,
        }
    rows = [
        (table.index(code), calls, own, [(table.index(callee), n) for callee, n in callees])
        for code, calls, own, callees in meter.functions()
    ]
    return {"kind": "calls", "calls": rows, "codes": table.rows, "worker_folder": WORKER_FOLDER}


class _CodeTable:
    """Numbers code objects in the order in which they are first seen."""

    def __init__(self) -> None:
        self.rows: list[CodeRow] = []
        self._indexes: dict[int, int] = {}

    def index(self, code: CodeType) -> int:
        if id(code) not in self._indexes:
            self._indexes[id(code)] = len(self.rows)
            last = max((line or 0 for _, _, line in code.co_lines()), default=0)
            qualified = getattr(code, "co_qualname", None)
            self.rows.append((code.co_name, qualified, code.co_filename, code.co_firstlineno, last))
        return self._indexes[id(code)]


def _call_tree(meter: StackMeter, table: _CodeTable) -> list[StackRow]:
    """Merge the sampled stacks into a tree, in which parents come before their children."""
    nodes = [(0, -1, 0)]  # The root has no code.
    weights = [0.0]
    children: list[dict[tuple[int, int], int]] = [{}]
    lines: dict[tuple[int, int], int] = {}
    for (ids, offsets), weight in meter.weights.items():
        # Python handles a signal on entering a function, so the signal came before that call.
        skip = 1 if ids and _entering(meter.codes[ids[0]], offsets[0]) else 0
        node = 0
        for frame in zip(ids[skip:][::-1], offsets[skip:][::-1], strict=True):
            try:
                node = children[node][frame]
            except KeyError:
                code = meter.codes[frame[0]]
                if frame not in lines:
                    lines[frame] = _line(code, frame[1])
                children[node][frame] = len(nodes)
                children.append({})
                nodes.append((node, table.index(code), lines[frame]))
                weights.append(0.0)
                node = len(nodes) - 1
        weights[node] += weight
    return [(*row, weight) for row, weight in zip(nodes, weights, strict=True)]


def _entering(code: CodeType, offset: int) -> bool:
    return offset < 0 or code.co_code[offset] == _RESUME


def _line(code: CodeType, offset: int) -> int:
    for start, end, line in code.co_lines():
        if start <= offset < end:
            return line or 0
    return 0
