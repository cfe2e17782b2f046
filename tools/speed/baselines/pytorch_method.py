"""PyTorch's method on our copies of its 17 CPU workloads: a process per file, five iterations."""

import contextlib
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.measure.counter.choose import NO_COUNTER, Counter
from drcompile.resources import shipped
from drcompile.worker.collect import loader
from drcompile.worker.sampling.counter import Meter, open_counter

ITERATIONS = 5


@dataclass(frozen=True)
class Script:
    """One of PyTorch's files."""

    file: str
    """The file of the built-in suite that declares the same benchmarks."""
    names: tuple[str, ...]
    fresh_cache: bool = False
    compiles_in_set_up: bool = False
    """Whether the set-up compiles, which then counts as the first iteration."""


_AOT = [
    f"aotdispatcher_{mode}_{kind}_cpu"
    for mode in ("inference", "training")
    for kind in ("nosubclass", "subclass")
]
_LOOPS = "add_loop_eager", "add_loop_eager_dynamic", "add_loop_inductor"
_LINEARS = "basic_modules_ListOfLinears_eager", "basic_modules_ListOfLinears_inductor"
SUBSET = Script("aotdispatcher.py", ("aotdispatcher_partitioner_cpu2",))
"""The one script that also runs under Callgrind."""
SCRIPTS = [
    Script("loops.py", _LOOPS, fresh_cache=True),
    Script("modules.py", _LINEARS, fresh_cache=True),
    Script("modules.py", ("basic_NestedModule_eager",), fresh_cache=True),
    Script("inlining.py", ("basic_InlineMod_eager",), fresh_cache=True),
    Script("aotdispatcher.py", tuple(_AOT)),
    Script("aotdispatcher.py", ("aotdispatcher_partitioner_cpu",)),
    Script("symbolic.py", ("sum_floordiv_regression",)),
    Script("symbolic.py", ("symint_sum", "symint_sum_loop"), compiles_in_set_up=True),
    Script("symbolic.py", ("update_hint_regression",), compiles_in_set_up=True),
    SUBSET,
]
# Inductor's first compile on a machine builds its headers. The baseline is not charged for that.
_PRIMER = "import torch; torch.compile(lambda x: x.cos())(torch.ones(8))"


@dataclass(frozen=True)
class Times:
    wall: float
    iterating: float
    """The process's own CPU seconds in the iterations."""
    other: float
    """Its own CPU seconds outside them, mostly to import."""


def natively(clock: Callable[[], float]) -> dict[Script, Times]:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as folder:
        primer = [sys.executable, "-c", _PRIMER]
        subprocess.run(primer, env=os.environ | {"TMPDIR": folder}, check=True)
        return {script: run(script, NO_COUNTER, Path(folder), clock) for script in SCRIPTS}


def run(
    script: Script, counter: Counter, folder: Path, clock: Callable[[], float] = time.perf_counter
) -> Times:
    arguments = json.dumps([vars(script), counter.spec])
    command = [*counter.launcher, sys.executable, __file__, arguments]
    began = clock()
    said = subprocess.check_output(
        command, env=os.environ | counter.variables | {"TMPDIR": str(folder)}
    )
    return Times(clock() - began, *json.loads(said.splitlines()[-1]))


def scaled_up(native: Sequence[Times], subset: Times, slowed: Times, most: float) -> float:
    """Estimate the seconds for all scripts, if each slows as the subset did, but no child does.

    Iterations slow by `most` at most, since small ones overstate Callgrind's fixed costs.
    """
    iterating, other = min(slowed.iterating / subset.iterating, most), slowed.other / subset.other
    return sum(t.wall + (iterating - 1) * t.iterating + (other - 1) * t.other for t in native)


def _iterate(script: Script, meter: Meter) -> float:
    import torch._dynamo
    from torch._inductor.utils import fresh_cache

    gc.disable()
    declared = {b.name: b for b in loader.load(str(shipped("benchmarks") / script.file))}
    spent = 0.0
    for name in script.names:
        torch._dynamo.reset()
        began = time.process_time()
        call = declared[name].set_up()
        spent += time.process_time() - began if script.compiles_in_set_up else 0
        for _ in range(ITERATIONS - script.compiles_in_set_up):
            torch._dynamo.reset()
            gc.collect()
            began = time.process_time()
            with fresh_cache() if script.fresh_cache else contextlib.nullcontext(), meter:
                call()
            spent += time.process_time() - began
    return spent


if __name__ == "__main__":
    fields, spec = json.loads(sys.argv[1])
    seconds = _iterate(Script(**fields), Meter(open_counter(spec)))
    print(json.dumps([seconds, time.process_time() - seconds]))
