"""Two whole pull requests to torch's source, from checkout to verdict, beside PyTorch's method."""

import os
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from drcompile.cli.output import print_err, print_out
from drcompile.config import Settings
from drcompile.demo import add_branch, torch_repository
from drcompile.git.run import resolve
from drcompile.judge.report import judge
from drcompile.measure import machine
from drcompile.measure.compare import Request, measure
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import open_tree
from drcompile.measure.workers.client import ForkServer
from drcompile.models.report import Report
from drcompile.render.terminal.compare import for_terminal
from tools.calibration.cases.harmless import commented
from tools.calibration.cases.slowdowns import starting
from tools.speed import one_sample, shards
from tools.speed.baselines import pytorch_method
from tools.speed.baselines.pytorch_method import SCRIPTS, SUBSET, Script, Times
from tools.speed.baselines.stock_tools import callgrind
from tools.speed.finding import Finding, at_most, faster
from tools.speed.turns import Clock, Job, take_turns

# A sample's time-out runs on during the others' turns.
SETTINGS = Settings(overlay=("torch",), timeout=1800)
NAMES = tuple(name for script in SCRIPTS for name in script.names)
SHARDS, RUNNER_GB = 4, 7
# In seconds, and about in proportion to the work.
NATIVE_TURN, HARMLESS_TURN, SLOWER_TURN = 2.0, 4.0, 5.5
_UNCHANGED = dict.fromkeys(NAMES, "unchanged")

EDITED, AT_FAULT = "torch/_functorch/partitioners.py", "min_cut_rematerialization_partition"
SLOWED = "aotdispatcher_partitioner_cpu"
# Quadratic, and only that benchmark has many cosines in a large graph.
_MISTAKE = """\
for node in joint_module.graph.nodes:
    if node.target is aten.cos.default:
        log.debug("%s is among %s", node, sorted([str(n) for n in joint_module.graph.nodes]))"""


class _Costs(Progress):
    """Seconds that each benchmark keeps a core busy, for one side. Fork servers are left out."""

    def __init__(self, branch: str, clock: Clock) -> None:
        self._branch, self._clock, self._began = branch, clock, clock()
        self.seconds: dict[str, float] = defaultdict(float)
        self._thread = threading.local()

    def restart(self) -> None:
        self._thread.since = self._clock()

    def stage(self, text: str, samples: int = 0) -> None:
        print_err(f"[{self._branch} {self._clock() - self._began:4.0f} s] {text}")

    def sampled(self, name: str, side: str, count: int | None) -> None:
        spent = self._clock() - self._thread.since
        self.seconds[name] += spent / 2
        self.restart()
        self.stage(f"  {side} {name}, {spent:.0f} s")


@dataclass(frozen=True)
class _Outcome:
    report: Report
    seconds: float
    costs: dict[str, float]


def findings() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        folder = Path(scratch)
        repo = torch_repository(folder / "torch-source", {})
        source = (repo / EDITED).read_text("utf-8")
        for branch, edit in (("harmless", commented), ("slower", starting(AT_FAULT, _MISTAKE))):
            add_branch(repo, branch, branch, {EDITED: edit(source)})
        native = Job(pytorch_method.natively, NATIVE_TURN)
        harmless = Job(partial(_pull_request, repo, "harmless"), HARMLESS_TURN)
        slower = Job(partial(_pull_request, repo, "slower"), SLOWER_TURN)
        # The memory that waiting jobs hold must not cost another job a core.
        with mock.patch.object(machine, "memory", return_value=machine.memory()):
            take_turns(native, harmless, slower)

        yield from _beside_pytorch(harmless.result, native.result, folder)
        yield _balance(repo, harmless.result.costs)
        what = "One that slows the partitioner, confirmed and explained, beside the harmless one"
        yield at_most(what, slower.result.seconds, harmless.result.seconds, 1.5)
        if not _is_explained(slower.result.report):
            yield Finding(f"Blocking {SLOWED} alone, for {AT_FAULT}", "no", "", "", held=False)
        peak, target = max(harmless.peak_memory, slower.peak_memory) / 1e9, f"under {RUNNER_GB} GB"
        yield Finding("Their peak memory", f"{peak:.1f} GB", "", "", target, peak < RUNNER_GB)


def _beside_pytorch(
    harmless: _Outcome, native: dict[Script, Times], folder: Path
) -> Iterator[Finding]:
    if _verdicts(harmless.report) != _UNCHANGED:
        yield Finding("The harmless one is unchanged in every row", "no", "", "", held=False)
    print_err("\n".join(f"{script.names[0]}: {times}" for script, times in native.items()))
    # The baselines do the same work on each side, so one is run, and doubled.
    one_side = sum(times.wall for times in native.values())
    what = "A harmless pull request, beside PyTorch's method natively"
    yield at_most(what, harmless.seconds, 2 * one_side, 1.25)

    slowed = pytorch_method.run(SUBSET, callgrind(folder), folder)
    print_err(f"Under Callgrind: {slowed}")
    sample = one_sample.measured()[0]
    most = sample["callgrind"] / sample["native"]
    one_side = pytorch_method.scaled_up([*native.values()], native[SUBSET], slowed, most)
    what = "The same, beside that method under Callgrind (scaled up)"
    yield faster(what, harmless.seconds, 2 * one_side, 20)


def _pull_request(repo: Path, branch: str, clock: Clock) -> _Outcome:
    request = Request(repo, resolve(repo, "main"), resolve(repo, branch), SETTINGS, patterns=NAMES)
    costs, request_fork = _Costs(branch, clock), ForkServer._request_fork

    def noting(*args: Any) -> None:
        request_fork(*args)
        costs.restart()

    with (
        mock.patch.dict(os.environ, DRCOMPILE_COUNTER="valgrind"),
        mock.patch.object(ForkServer, "_request_fork", noting),
    ):
        began = clock()
        report = judge([measure(request, costs)], SETTINGS)
        seconds = clock() - began
    if report.error:
        sys.exit(report.error)
    print_out(for_terminal(report))
    return _Outcome(report, seconds, costs.seconds)


def _verdicts(report: Report) -> dict[str, str]:
    """Return the verdicts, to check that no crash on both sides made the run look quick."""
    return {row.name: row.verdict for row in report.rows}


def _is_explained(report: Report) -> bool:
    if _verdicts(report) != _UNCHANGED | {SLOWED: "regression"}:
        return False
    return any(AT_FAULT in (cause.function, cause.caller) for cause in report.rows[0].causes[:1])


def _balance(repo: Path, costs: dict[str, float]) -> Finding:
    with open_tree(repo, "main", SETTINGS, NAMES, Progress()) as tree:
        benchmarks = tree.benchmarks
    for benchmark in benchmarks:
        print_err(
            f"{benchmark.name}: cost={benchmark.seconds:g}, and took {costs[benchmark.name]:.0f} s"
        )
    ours, best = shards.longest(benchmarks, costs, SHARDS), shards.best_longest(costs, SHARDS)
    return at_most(f"The longest of {SHARDS} shards, beside the best split", ours, best, 1.25)
