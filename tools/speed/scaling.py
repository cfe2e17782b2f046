"""Ten times the benchmarks in a comparison, and ten times the rows in a report."""

import contextlib
import io
import itertools
import os
import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest import mock

from drcompile.config import Settings
from drcompile.git.checkout import BOT_IDENTITY
from drcompile.git.run import git, resolve
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from tests.support.fake_github.actions import World
from tools.speed.finding import Finding, at_most
from tools.speed.turns import Clock, Job, take_turns

BENCHMARKS, ROWS = (5, 50), (300, 3_000)
TURNS = 3
_TURN_SECONDS = 0.2
_SETTINGS = Settings(suite=("suite.py",))
_SUITE = """\
from drcompile import benchmark
from work import work

@benchmark(variants={{str(n): {{}} for n in range({count})}}, metric="instruction_count")
def sums():
    return work
"""


@dataclass(frozen=True)
class _Jobs:
    seconds: float
    peak: int
    plan_calls: int
    report_calls: int


def findings() -> Iterator[Finding]:
    yield from _more_benchmarks()
    yield from _more_rows()


def _more_benchmarks() -> Iterator[Finding]:
    few, many = (
        Job(partial(_comparing, n), _TURN_SECONDS, n // min(BENCHMARKS)) for n in BENCHMARKS
    )
    take_turns(few, many)
    what = "{1} plain benchmarks beside {0}".format(*BENCHMARKS)
    yield at_most(f"{what}: time", many.result, few.result, 10)
    yield _growth(f"{what}: memory", many.peak_memory, few.peak_memory)


def _more_rows() -> Iterator[Finding]:
    few, many = _jobs()
    what = "{1:,} rows beside {0}".format(*ROWS)
    yield at_most(f"{what}: the report job's CPU time", many.seconds, few.seconds, 10)
    yield _growth(f"{what}: its memory", many.peak, few.peak)
    calls, fewer = (f"{each.plan_calls} + {each.report_calls}" for each in (many, few))
    same = calls == fewer
    yield Finding(f"{what}: API calls, plan + report", calls, fewer, "", "the same", same)
    loaded = "torch" in sys.modules
    yield Finding("Those jobs load torch", "yes" if loaded else "no", "", "", "no", not loaded)


def _growth(what: str, large: int, small: int) -> Finding:
    sizes, ratio = (f"{large / 1e6:.1f} MB", f"{small / 1e6:.1f} MB"), large / small
    return Finding(what, *sizes, f"{ratio:.2f}×", "10× at most", ratio <= 10)


def _comparing(count: int, clock: Clock) -> float:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as folder:
        repo = Path(folder)
        git(repo, "init", "-q")
        (repo / "suite.py").write_text(_SUITE.format(count=count))
        for remark in ("Base", "Head"):
            source = f"def work():  # {remark}\n    return sum(range(100_000))\n"
            (repo / "work.py").write_text(source)
            git(repo, "add", "--all")
            git(repo, "commit", "-q", "--no-gpg-sign", "-m", remark, variables=BOT_IDENTITY)
        commits = resolve(repo, "HEAD~"), resolve(repo, "HEAD")
        request = Request(repo, *commits, _SETTINGS, skippable=())
        began = clock()
        report = judge([measure(request)], _SETTINGS)
        seconds = clock() - began
    if [row.verdict for row in report.rows] != ["unchanged"] * count:
        sys.exit(report.error or "A harmless change to the plain benchmarks was not unchanged.")
    return seconds


def _jobs() -> list[_Jobs]:
    """Run the jobs for each size in ROWS, in turns, so that a noisy machine favours neither."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, no_proxy="127.0.0.1"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        runners = {rows: stack.enter_context(_repository(rows)) for rows in ROWS}
        runners[min(ROWS)]()  # Imports are paid for once.
        seconds: dict[int, list[float]] = defaultdict(list)
        for _ in range(TURNS):
            for rows, run in runners.items():
                seconds[rows] += [run().seconds for _ in range(max(ROWS) // rows)]
        tracemalloc.start()  # It slows them down, so only now.
        stack.callback(tracemalloc.stop)
        return [replace(run(), seconds=fmean(seconds[rows])) for rows, run in runners.items()]


@contextlib.contextmanager
def _repository(rows: int) -> Iterator[Callable[[], _Jobs]]:
    """Set up a repository on the tests' fake GitHub, in which every benchmark regresses."""
    names = [f"src/benchmark_{number}" for number in range(rows)]
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as folder:
        world, costs = World(Path(folder), files=dict.fromkeys(names, 100)), itertools.count(104)
        try:
            yield lambda: _run(world, dict.fromkeys(names, next(costs)))
        finally:
            world.server.close()


def _run(world: World, costs: dict[str, int]) -> _Jobs:
    pull, requests = world.open(costs), world.server.requests
    world.hub.comment(pull, "@bot benchmark")
    before = len(requests)
    run = world.start()
    planned = len(requests)
    run.upload(*run.parts())
    tracemalloc.clear_traces()
    began = time.thread_time()  # The fake runs on other threads.
    run.report_job()
    seconds, peak = time.thread_time() - began, tracemalloc.get_traced_memory()[1]
    if world.state(pull) != "failure":
        sys.exit("The report job did not block the pull request.")
    return _Jobs(seconds, peak, planned - before, len(requests) - planned)
