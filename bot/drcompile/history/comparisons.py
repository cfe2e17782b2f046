"""Keeping prepared comparisons open, so that measuring a pair of commits again needs no build."""

import contextlib
from collections.abc import Container, Sequence
from dataclasses import replace

from drcompile.explain.annotate import with_causes
from drcompile.judge.verdict import judge_row
from drcompile.measure.compare import Comparison, Request, prepare, rules_for_precision
from drcompile.measure.progress import Progress
from drcompile.models.measurements import Measurements
from drcompile.models.report import Row

CommitPair = tuple[str, str]
"""Base and head."""


class Comparisons:
    """Prepares each pair of commits on first use. `request` supplies all but the commits."""

    def __init__(self, request: Request, progress: Progress) -> None:
        self._request, self._progress = request, progress
        self._open: dict[CommitPair, tuple[Comparison, contextlib.ExitStack]] = {}

    def sample(
        self, pair: CommitPair, names: Sequence[str] = (), precision: float | None = None
    ) -> Measurements:
        """Take new samples of two commits, as `Comparison.sample` does."""
        if pair not in self._open:
            request, stack = (
                replace(self._request, base=pair[0], head=pair[1]),
                contextlib.ExitStack(),
            )
            self._open[pair] = stack.enter_context(prepare(request, self._progress)), stack
        comparison, _ = self._open[pair]
        return comparison.sample(names, precision)

    def close(self, keep: Container[CommitPair] = ()) -> None:
        """Delete the checkouts and builds of all pairs but these. Each pair can take gigabytes."""
        with contextlib.ExitStack() as closing:
            for pair in [pair for pair in self._open if pair not in keep]:
                closing.push(self._open.pop(pair)[1])


def rows_at_precision(measurements: Measurements, precision: float) -> list[Row]:
    """Judge and explain samples that were taken at this precision."""
    rules, report_size = rules_for_precision(precision), len(measurements.selected)
    return [
        with_causes(judge_row(run, rules, report_size), run, measurements)
        for run in measurements.runs
    ]
