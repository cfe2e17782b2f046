"""Warming up a benchmark, and taking one sample of it."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import shutil
import sys
import time
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

from ..collect.decorator import WHOLE_CALL, Benchmark, SetUp
from ..errors import BenchmarkError, UncountableBenchmark
from .background_work import BackgroundWork
from .counter import Meter, open_counter
from .file_writes import recording_writes
from .lazy_results import lazy_kind
from .memory_layout import randomize_layout
from .seeds import pin_seeds

if TYPE_CHECKING:
    from ..probing.recorder import Recorder
    from ..protocol import Observation, SampleRequest

Steps = Generator[None, SetUp, None]
"""A generator that is sent one set-up function for each iteration that it needs.

It is a generator so that a PyTorch script can drive it from inside the script's own loop.
"""


class Done(BaseException):
    """Raised to leave a script's loop. It passes through any `except Exception` there."""


def run(benchmark: Benchmark, steps: Steps, *set_ups: SetUp | None) -> None:
    """Drive the steps from the benchmark's own loop if it has one, or else from `set_ups`."""

    def feed(set_up: SetUp) -> None:
        try:
            steps.send(set_up)
        except StopIteration:
            raise Done from None

    next(steps)
    with contextlib.suppress(Done):
        if benchmark.loop:
            benchmark.loop(lambda call: feed(lambda: call))
        for set_up in filter(None, set_ups):
            feed(set_up)


def warm_up(
    benchmark: Benchmark, folder: str, after_set_up: Callable[[], None]
) -> Generator[None, SetUp, list[str]]:
    """Run the benchmark once uncounted, and return the files that its call wrote.

    This pays for lazy imports and first-use tables, which are not part of compiling a model.
    """
    _use_cache(folder)
    pin_seeds()
    call = _set_up((yield))
    after_set_up()
    with recording_writes() as written:
        # Watched like a sample, so that the hooks' own first use is paid for too.
        observe(benchmark.metric, call, Meter(None), check=False)
    del call
    if "torch._dynamo" in sys.modules:
        from .. import torch_adapter

        torch_adapter.await_compile_workers()
        if not benchmark.inherits_warm_up:
            torch_adapter.reset()
    gc.collect()
    return written


def take(
    benchmark: Benchmark, request: SampleRequest, recorder: Recorder | None
) -> Generator[None, SetUp, Observation]:
    """Take one sample: randomize the layout, set up, and count the call or record it."""
    deadline = time.monotonic() + request["timeout"]
    meter = Meter(open_counter(request["counter"]))
    if request["profile"]:
        from ..profiling import passes

        meter = passes.meter_for(request["profile"], request["counter"], meter.read)
    inherits = benchmark.inherits_warm_up and bool(benchmark.warm_up)
    _use_cache(request["folder"], inherit=inherits)
    padding = randomize_layout(request["seed"])
    pin_seeds()
    if inherits and benchmark.metric == WHOLE_CALL:
        # Refill CPython's caches, which randomizing emptied, or that would dominate a short call.
        _set_up((yield))()
    call = _set_up((yield))
    if recorder:
        result = _probe(benchmark.metric, call, recorder, deadline)
    elif request["traced_work"]:
        from ..profiling.traced_work import TracedWork

        work = TracedWork()
        with work.watch():
            result = observe(benchmark.metric, call, meter)
        result["traced_work"] = work.rows()
    else:
        result = observe(benchmark.metric, call, meter)
    del padding
    if request["profile"]:
        result["profile"] = passes.result(meter)
    return result


def _probe(
    metric: str, call: Callable[[], object], recorder: Recorder, deadline: float
) -> Observation:
    """Record the measured call, then call again. What only a later call uses is reached too."""
    began = time.monotonic()
    result = observe(metric, functools.partial(recorder.record_call, call), Meter(None))
    if "torch._dynamo" in sys.modules:
        from ..probing.repeat_calls import repeat

        now = time.monotonic()
        # Half of the time that is left, so that calling again never makes the probe time out.
        result["repeats"] = repeat(call, result, now - began, (now + deadline) / 2)
    result["trace"] = recorder.result(result["work"]["child_processes"])
    return result


def run_uncounted(benchmark: Benchmark, folder: str) -> Observation:
    """Run a benchmark once without a counter, in a process that may have run others."""
    result: Observation = {"count": 0, "work": {}, "threads": []}

    def once() -> Steps:
        result.update(observe(benchmark.metric, _set_up((yield)), Meter(None)))

    if "torch._dynamo" in sys.modules:
        from .. import torch_adapter

        torch_adapter.reset()
    _use_cache(folder)
    pin_seeds()
    run(benchmark, once(), benchmark.set_up)
    return result


def observe(
    metric: str, call: Callable[[], object], meter: Meter, *, check: bool = True
) -> Observation:
    """Make the call, count it with `meter`, and record what else it did."""
    observer = None
    if metric != WHOLE_CALL or "torch._dynamo" in sys.modules:
        from .. import torch_adapter

        observer = torch_adapter.Observer(metric, meter)
    background = BackgroundWork()
    gc.disable()
    with contextlib.ExitStack() as stack:
        stack.enter_context(background.watch())
        if observer:
            stack.enter_context(observer.watch())
        region = meter if metric == WHOLE_CALL else contextlib.nullcontext()
        with region:
            returned = call()
        lazy = lazy_kind(returned)
        with region:
            del returned  # Freeing the result is part of the call's cost.
    if lazy:
        raise UncountableBenchmark(
            f"The counted function returned a {lazy}, which is lazy, so its work never ran. "
            "Consume it, as in `return lambda: list(work())`."
        )
    result: Observation = {
        "count": meter.total,
        "work": {"child_processes": background.children},
        "threads": sorted(background.threads)[:20],
    }
    if observer:
        if check:
            observer.check()
        result["work"].update(observer.work)
        result["sites"] = observer.distinct_sites()
        result["guard_latency_us"] = observer.guard_latency_us
        result["used_hooks"] = sorted(observer.used_hooks)
        result["missing_hooks"] = observer.missing_hooks
    return result


def _set_up(set_up: SetUp) -> Callable[[], object]:
    call = set_up()
    if not callable(call):
        raise BenchmarkError(
            f"The benchmark returned {type(call).__name__}. It must set up, then return a "
            "function to count, as in `return lambda: model(x)`."
        )
    return call


def _use_cache(folder: str, *, inherit: bool = False) -> None:
    """Point the compiler caches at a new folder, so that samples are independent."""
    os.makedirs(folder, exist_ok=True)
    for variable, name in (("TORCHINDUCTOR_CACHE_DIR", "inductor"), ("TRITON_CACHE_DIR", "triton")):
        if inherit and os.path.isdir(os.environ.get(variable, "")):
            shutil.copytree(os.environ[variable], os.path.join(folder, name), symlinks=True)
        os.environ[variable] = os.path.join(folder, name)
