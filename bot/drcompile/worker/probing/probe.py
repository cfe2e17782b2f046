"""One probe of a benchmark: its measured call, its costs, and the calls after it."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from ..costs.memory import freeze_heap
from ..costs.readings import Readings
from ..costs.watchers import watching_costs
from ..sampling.counter import Meter
from ..sampling.sample import observe

if TYPE_CHECKING:
    from ..protocol import Observation, Purpose
    from .recorder import Recorder


def prepare() -> None:
    """Call this before the benchmark is set up."""
    freeze_heap()


def probe(
    metric: str,
    call: Callable[[], object],
    purpose: Purpose,
    recorder: Recorder,
    deadline: float,
    explain: Collection[str],
) -> Observation:
    """Record the measured call, then call again. What only a later call uses is reached too."""
    began, readings = time.monotonic(), Readings(explain)
    recorded = functools.partial(recorder.record_call, call)
    result = observe(metric, recorded, Meter(None), within=watching_costs(readings))
    kept = readings.by_measure["objects_kept"]
    kept["amount"] = max(kept["amount"] - recorder.blocks_kept(), 0)
    # Recording slows the guards, so their latency is taken in another run.
    result["costs"] = readings.by_measure
    if purpose != "count":
        return result
    if "torch._dynamo" in sys.modules:
        from .repeat_calls import repeat

        now = time.monotonic()
        # Half of the time that is left, so that calling again never makes the probe time out.
        result["repeats"] = repeat(call, result, now - began, (now + deadline) / 2)
    result["trace"] = recorder.result(result["work"]["child_processes"])
    return result
