"""Finding the commit that made a benchmark slower. It takes new samples, and needs no history."""

import contextlib
import logging
import math
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import resolve
from drcompile.history import commits
from drcompile.history.comparisons import CommitPair, Comparisons, rows_at_precision
from drcompile.judge.verdict import Assessment, assess, rounded_percent
from drcompile.measure.compare import Request, rules_for_precision
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import open_tree
from drcompile.models.bisect_result import Bisection
from drcompile.models.measurements import Measurements
from drcompile.models.report import Row
from drcompile.text import some
from drcompile.trend.bisect_search import CommitRange, probe, rise, smallest_step, suspect
from drcompile.trend.small_changes import CLOSE_PERCENT, clear_change

logger = logging.getLogger(__name__)

# The first round of samples gives a change to about 0.3%, which can locate a step of this size.
COARSE_PERCENT = 1.0
# Any interval is narrow enough for this precision, so sampling stops after the first round.
_ANY_PRECISION = math.inf


class _NotComparableError(UserError):
    """The two commits have no counts that can be compared."""


def bisect(
    repo: Path, good: str, bad: str, pattern: str, settings: Settings, progress: Progress
) -> Bisection:
    """Search the commits from `good` to `bad` for the one that made a benchmark slower."""
    shas = _commits_between(repo, good, bad)
    name = _single_benchmark(repo, shas[-1], pattern, settings, progress)
    request = Request(
        repo, shas[0], shas[-1], settings, target=shas[-1], patterns=(name,), skippable=(name,)
    )
    changes = [change for _, change in commits.describe(repo, shas[1:])]
    with contextlib.closing(Comparisons(request, progress)) as comparisons:
        bisector = _Bisector(comparisons, shas, progress)
        try:
            whole, change = bisector.compare((0, len(changes)))
        except _NotComparableError as error:
            raise UserError(f"{good} and {bad} cannot be compared. {error}") from None
        if change <= 0:
            return Bisection(good=shas[0], commits=changes, whole=whole, rose=False)

        step = smallest_step(change, settings.rules(whole.name).threshold)
        precision = CLOSE_PERCENT if step < COARSE_PERCENT else _ANY_PRECISION
        levels, skipped = {0: 0.0, len(changes): change}, dict[int, str]()
        cleared: set[CommitRange] = set()
        confirmed = None
        while span := suspect(levels, step, cleared):
            comparisons.close(keep=[bisector.pair(span)])
            if (index := probe(span, skipped)) is not None:
                try:
                    levels[index] = bisector.level(index, precision)
                except _NotComparableError as error:
                    logger.debug("Skipping %s: %s", shas[index], error)
                    skipped[index] = str(error)
            elif confirmed := bisector.confirm(span, rise(levels, span), whole):
                break
            else:
                cleared.add(span)
    return Bisection(
        good=shas[0],
        commits=changes,
        whole=whole,
        rose=True,
        smallest_step=step,
        levels=levels,
        skipped=skipped,
        stretch=span,
        step=confirmed,
    )


def _commits_between(repo: Path, good: str, bad: str) -> list[str]:
    """List the commits from `good` to `bad`, both included."""
    first, last = resolve(repo, good), resolve(repo, bad)
    if first == last:
        raise UserError(f"{good} and {bad} are the same commit. Name an older one as GOOD.")
    if not commits.is_ancestor(repo, first, last):
        swapped = commits.is_ancestor(repo, last, first)
        advice = "Put the older first." if swapped else "Name one that is, or fetch more history."
        raise UserError(f"{good} is not an ancestor of {bad}. {advice}")
    return [first, *commits.first_parent_history(repo, last, first)]


def _single_benchmark(
    repo: Path, bad: str, pattern: str, settings: Settings, progress: Progress
) -> str:
    """Resolve a glob to one name before anything is counted: it could match the whole suite."""
    if not any(wildcard in pattern for wildcard in "*?["):
        return pattern
    with open_tree(repo, bad, settings, [pattern], progress) as tree:
        names = [info.name for info in tree.benchmarks]
    if len(names) > 1:
        raise UserError(f"-k matches {some(names)}. Name one of them.")
    return names[0]


@dataclass(frozen=True)
class _Bisector:
    """Measures one benchmark between commits, which are given by their index in `shas`."""

    comparisons: Comparisons
    shas: list[str]
    progress: Progress

    def pair(self, span: CommitRange) -> CommitPair:
        return self.shas[span[0]], self.shas[span[1]]

    def level(self, index: int, precision: float) -> float:
        """Measure how many percent slower a commit is than the good one."""
        return self._sample((0, index), precision)[1]

    def compare(self, span: CommitRange) -> tuple[Row, float]:
        """Measure precisely. Return the row, and its change, or 0 if that may be noise."""
        measurements, _ = self._sample(span, CLOSE_PERCENT)
        return rows_at_precision(measurements, CLOSE_PERCENT)[0], clear_change(measurements.runs[0])

    def confirm(self, span: CommitRange, expected: float, whole: Row) -> Row | None:
        """Compare the two ends of a suspected step directly. None if the step is not there."""
        if span == (0, len(self.shas) - 1):
            return whole
        try:
            row, change = self.compare(span)
        except _NotComparableError as error:
            before, after = self.pair(span)
            raise UserError(
                f"The step lies in {before[:7]}..{after[:7]}, but they cannot be compared. {error}"
            ) from None
        return row if change > expected / 2 else None

    def _sample(self, span: CommitRange, precision: float) -> tuple[Measurements, float]:
        """Return new samples, and the change in percent that they show."""
        base, head = self.pair(span)
        self.progress.stage(f"Measuring {head[:7]} against {base[:7]}")
        measurements = self.comparisons.sample((base, head), precision=precision)
        if measurements.error:
            raise _NotComparableError(measurements.error)
        run = measurements.runs[0]
        result = assess(run, rules_for_precision(precision), len(measurements.selected))
        if result.observed is None and not run.unaffected:
            raise _NotComparableError(_why_no_counts(run.name, result, base, head))
        if not measurements.informative:
            raise _NotComparableError(
                f"{run.name} loads no code from the checkout, and both commits have the same "
                "packages. Choose a benchmark that imports this project, or set `setup`, "
                "`overlay` or `helpers`."
            )
        return measurements, rounded_percent(result.observed.change) if result.observed else 0.0


def _why_no_counts(name: str, result: Assessment, base: str, head: str) -> str:
    if result.verdict in ("skipped", "flaky"):
        return f"{name} is {result.verdict}: {result.note}"
    commit = base if result.verdict in ("fixed", "new", "broken_trunk") else head
    last_line = (result.error or "").strip().rpartition("\n")[2]
    return f"{name} does not run at {commit[:7]}" + (f": {last_line}" if last_line else ".")
