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
from contextlib import AbstractContextManager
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
    from ..protocol import Observation, Purpose, SampleRequest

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
    gc.collect(2 if "torch" in sys.modules else 0)
    return written


def collect_import_garbage() -> None:
    """Collect before the warm-up of a plain benchmark, so that only new objects are left after it.

    A full collection takes longer than a small benchmark, and a batch makes this one only once.
    """
    if "torch" not in sys.modules:
        gc.collect()


def take(
    benchmark: Benchmark, request: SampleRequest, purpose: Purpose, recorder: Recorder | None
) -> Generator[None, SetUp, Observation]:
    """Take one sample: randomize the layout, set up, and count the call or record it."""
    deadline = time.monotonic() + request["timeout"]
    meter = Meter(open_counter(request["counter"]))
    if request["profile"]:
        from ..profiling import passes

        meter = passes.meter_for(request["profile"], request["counter"], meter.read)
    inherits = benchmark.inherits_warm_up and bool(benchmark.warm_up)
    if request["filled"]:
        shutil.copytree(request["filled"], request["folder"], symlinks=True)
    _use_cache(request["folder"], inherit=inherits)
    if recorder:
        from ..probing import probe

        probe.prepare()
    padding = randomize_layout(request["seed"])
    pin_seeds()
    if inherits and benchmark.metric == WHOLE_CALL:
        # Refill CPython's caches, which randomizing emptied, or that would dominate a short call.
        _set_up((yield))()
    set_up = yield
    if benchmark.scale and request["size"]:
        set_up = functools.partial(set_up, **{benchmark.scale: request["size"]})
    with _storing_keys(purpose == "fill" or bool(request["explain"])):
        call = _set_up(set_up)
    if recorder:
        result = probe.probe(
            benchmark.metric, call, purpose, recorder, deadline, request["explain"]
        )
    elif purpose == "traced_work":
        from ..profiling.traced_work import TracedWork

        work = TracedWork()
        with work.watch():
            result = observe(benchmark.metric, call, meter)
        result["traced_work"] = work.rows()
    else:
        with _storing_keys(purpose == "fill"):
            result = observe(benchmark.metric, call, meter)
    del padding
    if request["profile"]:
        result["profile"] = passes.result(meter)
    return result


def _storing_keys(wanted: bool) -> AbstractContextManager[None]:
    if not wanted:
        return contextlib.nullcontext()
    from ..costs.cache_misses import storing_keys

    return storing_keys()


def nothing_observed() -> Observation:
    return {"count": 0, "work": {}, "threads": [], "costs": {}}


def run_uncounted(benchmark: Benchmark, folder: str) -> Observation:
    """Run a benchmark once without a counter, in a process that may have run others."""
    result = nothing_observed()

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
    metric: str,
    call: Callable[[], object],
    meter: Meter,
    *,
    check: bool = True,
    within: AbstractContextManager[object] | None = None,
) -> Observation:
    """Make the call `within` a context, count it with `meter`, and record what else it did."""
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
        if within:
            stack.enter_context(within)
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
        "costs": {},
    }
    if observer:
        if check:
            observer.check()
        result["work"].update(observer.work)
        result["sites"] = observer.distinct_sites()
        if observer.guard_latency_us:
            result["costs"]["guard_latency_us"] = {"amount": observer.guard_latency_us, "parts": []}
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
