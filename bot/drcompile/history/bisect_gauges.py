"""What a bisection measures at each commit: the instruction count, or another cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from drcompile.config import Rules, Settings
from drcompile.errors import UserError
from drcompile.history.comparisons import CommitPair, Comparisons, rows_at_precision
from drcompile.judge.costs import unchecked
from drcompile.judge.verdict import Assessment, assess, judge_row, rounded_percent
from drcompile.measure.compare import rules_for_precision
from drcompile.measure.progress import Progress
from drcompile.models.costs import Cost
from drcompile.models.measurements import Measurements
from drcompile.models.report import Row
from drcompile.trend.bisect_search import (
    CommitRange,
    cost_change,
    is_cost_step,
    rise,
    smallest_cost_step,
    smallest_step,
)
from drcompile.trend.measures import followed
from drcompile.trend.small_changes import CLOSE_PERCENT, clear_change

# The first round of samples gives a change to about 0.3%, which can locate a step of this size.
COARSE_PERCENT = 1.0
# Any interval is narrow enough for this precision, so sampling stops after the first round.
_ANY_PRECISION = math.inf


class NotComparableError(UserError):
    """The two commits have no readings that can be compared."""


@dataclass(frozen=True)
class CommitLine:
    """Measures one benchmark between commits, which are given by their index in `shas`."""

    comparisons: Comparisons
    shas: list[str]
    settings: Settings
    rules: Rules
    """The benchmark's. `block_on` has the costs to follow."""
    progress: Progress
    _costs: dict[CommitRange, tuple[Row, list[Cost]]] = field(default_factory=dict)

    @property
    def whole(self) -> CommitRange:
        return 0, len(self.shas) - 1

    def pair(self, span: CommitRange) -> CommitPair:
        return self.shas[span[0]], self.shas[span[1]]

    def costs(self, span: CommitRange) -> tuple[Row, list[Cost]]:
        """Compare as the gate does. Return the row, and the costs that could not be measured.

        One comparison has every cost, so the searches for several share it.
        """
        if span not in self._costs:
            measurements, _ = self.sample(span, None)
            run, size = measurements.runs[0], len(measurements.selected)
            row = judge_row(run, self._rules_of(measurements, None), size)
            self._costs[span] = row, [] if run.unaffected else unchecked(run, self.rules)
        return self._costs[span]

    def sample(self, span: CommitRange, precision: float | None) -> tuple[Measurements, float]:
        """Return new samples, and the change in the count that they show, in percent."""
        base, head = self.pair(span)
        self.progress.stage(f"Measuring {head[:7]} against {base[:7]}")
        measurements = self.comparisons.sample((base, head), precision=precision)
        if measurements.error:
            raise NotComparableError(measurements.error)
        run = measurements.runs[0]
        result = assess(run, self._rules_of(measurements, precision), len(measurements.selected))
        if result.observed is None and not run.unaffected:
            raise NotComparableError(_why_no_counts(run.name, result, base, head))
        if not measurements.informative:
            raise NotComparableError(
                f"{run.name} loads no code from the checkout, and both commits have the same "
                "packages. Choose a benchmark that imports this project, or set `setup`, "
                "`overlay` or `helpers`."
            )
        return measurements, rounded_percent(result.observed.change) if result.observed else 0.0

    def _rules_of(self, measurements: Measurements, precision: float | None) -> Rules:
        """The rules that these samples were taken under."""
        if precision is not None:
            return rules_for_precision(precision)
        return self.settings.for_names(measurements.exact_tables).rules(measurements.runs[0].name)


class Gauge(Protocol):
    """One number that rose from the good commit to the bad one."""

    whole: Row
    """The comparison of those two."""
    total: float
    """The rise between them."""
    step: float
    """The smallest rise to look for."""

    def level(self, index: int) -> float:
        """Measure a commit's rise from the good one."""

    def confirm(self, span: CommitRange, levels: Mapping[int, float]) -> Row | None:
        """Compare the two ends of a suspected step directly. None if the step is not there."""


class CountGauge:
    """The instruction count, in percent. Its `total` is 0 if the change may be noise."""

    def __init__(self, line: CommitLine) -> None:
        self._line = line
        self.whole, self.total = self._compare(line.whole)
        self.step = smallest_step(self.total, line.rules.threshold)

    def level(self, index: int) -> float:
        precision = CLOSE_PERCENT if self.step < COARSE_PERCENT else _ANY_PRECISION
        return self._line.sample((0, index), precision)[1]

    def confirm(self, span: CommitRange, levels: Mapping[int, float]) -> Row | None:
        row, change = self._compare(span)
        return row if change > rise(levels, span) / 2 else None

    def _compare(self, span: CommitRange) -> tuple[Row, float]:
        measurements, _ = self._line.sample(span, CLOSE_PERCENT)
        return rows_at_precision(measurements, CLOSE_PERCENT)[0], clear_change(measurements.runs[0])


class CostGauge:
    """One measure of another cost, in its own unit."""

    def __init__(self, line: CommitLine, measure: str) -> None:
        self._line, self._measure = line, measure
        self.whole = line.costs(line.whole)[0]
        self.total = cost_change(self.whole, measure)
        self.step = smallest_cost_step(self.whole, measure, line.rules)

    def level(self, index: int) -> float:
        return cost_change(self._compare((0, index)), self._measure)

    def confirm(self, span: CommitRange, levels: Mapping[int, float]) -> Row | None:
        row, expected = self._compare(span), levels[span[1]] - levels[span[0]]
        return row if is_cost_step(row, self._measure, expected, self._line.rules) else None

    def _compare(self, span: CommitRange) -> Row:
        row, failed = self._line.costs(span)
        if (cost := followed()[self._measure].cost) in failed:
            raise NotComparableError(f"A run that measures {cost} failed.")
        return row


def _why_no_counts(name: str, result: Assessment, base: str, head: str) -> str:
    if result.verdict in ("skipped", "flaky"):
        return f"{name} is {result.verdict}: {result.note}"
    commit = base if result.verdict in ("fixed", "new", "broken_trunk") else head
    last_line = (result.error or "").strip().rpartition("\n")[2]
    return f"{name} does not run at {commit[:7]}" + (f": {last_line}" if last_line else ".")
