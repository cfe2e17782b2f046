"""Timing one pull request to torch's source, from checkout to verdict."""

import os
import sys
import threading
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from drcompile.cli.output import print_err, print_out
from drcompile.config import CostLimits, Settings
from drcompile.git.run import resolve
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from drcompile.measure.progress import Progress
from drcompile.measure.workers.client import ForkServer
from drcompile.models.report import Report
from drcompile.render.terminal.compare import for_terminal
from tools.speed.baselines.pytorch_method import SCRIPTS
from tools.speed.turns import Clock

# A sample's time-out runs on during the others' turns.
# A job is stopped while others take their turns, and a probe would take that for waiting.
SETTINGS = Settings(overlay=("torch",), timeout=3600, costs={"waiting": CostLimits(floor=3600)})
NAMES = tuple(name for script in SCRIPTS for name in script.names)


class _Costs(Progress):
    """Seconds that each benchmark keeps a core busy, for one side. Fork servers are left out."""

    def __init__(self, branch: str, clock: Clock) -> None:
        self._branch, self._clock, self._began = branch, clock, clock()
        self.seconds: dict[str, float] = defaultdict(float)
        self.counting: dict[str, float] = defaultdict(float)
        self._thread = threading.local()

    def restart(self) -> None:
        self._thread.since = self._clock()

    def stage(self, text: str, samples: int = 0) -> None:
        print_err(f"[{self._branch} {self._clock() - self._began:4.0f} s] {text}")

    def sampled(self, name: str, side: str, count: int | None) -> None:
        spent = self._clock() - self._thread.since
        self.seconds[name] += spent / 2
        self.counting[name] += spent / 2 if count else 0
        self.restart()
        self.stage(f"  {side} {name}, {spent:.0f} s")


@dataclass(frozen=True)
class Outcome:
    report: Report
    seconds: float
    costs: dict[str, float]
    """Each benchmark's seconds on one side."""
    counting: dict[str, float]
    """The part of those that is spent under the counter."""

    @property
    def verdicts(self) -> dict[str, str]:
        """They show whether a crash on both sides made the run look quick."""
        return {row.name: row.verdict for row in self.report.rows}


def pull_request(repo: Path, branch: str, clock: Clock, *, may_skip: bool = False) -> Outcome:
    """Compare a branch with `main` on PyTorch's 17 CPU benchmarks."""
    commits = resolve(repo, "main"), resolve(repo, branch)
    request = Request(repo, *commits, SETTINGS, patterns=NAMES, skippable=NAMES if may_skip else ())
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
    return Outcome(report, seconds, costs.seconds, costs.counting)
