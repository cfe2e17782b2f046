"""Finding the commit behind a step. It measures afresh, and needs no record."""

from dataclasses import dataclass, replace
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import resolve
from drcompile.history import commits
from drcompile.history.record import with_thresholds
from drcompile.judge.report import judge
from drcompile.measure.compare import Request, measure
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import open_tree
from drcompile.models.bisect_result import Bisection
from drcompile.models.report import Row
from drcompile.text import some
from drcompile.trend.bisect_search import CommitRange, probe, rise, smallest_step, suspect
from drcompile.trend.small_changes import CLOSE_PERCENT, clear_change

# Two pairs of samples know a level to about 0.3%, which is enough to place a step of this size.
COARSE_PERCENT = 1.0
_NO_THRESHOLD = 1e9


class _UnmeasuredError(UserError):
    """The two commits have no counts that compare."""


def bisect(
    repo: Path, good: str, bad: str, pattern: str, settings: Settings, progress: Progress
) -> Bisection:
    line = _line(repo, good, bad)
    name = _one_name(repo, line[-1], pattern, settings, progress)
    meter = _Bisector(Request(repo, line[0], line[-1], settings, line[-1], (name,)), progress)
    try:
        whole, change = meter.compare(line[0], line[-1], closely=True)
    except _UnmeasuredError as error:
        raise UserError(f"{good} and {bad} cannot be compared. {error}") from None
    changes = [each for _, each in commits.describe(repo, line[1:])]
    found = Bisection(good=line[0], commits=changes, whole=whole, rose=change > 0)
    if not found.rose:
        return found

    step = smallest_step(change, settings.rules(whole.name).threshold)
    levels, skipped = {0: 0.0, len(changes): change}, dict[int, str]()
    cleared: set[CommitRange] = set()
    while stretch := suspect(levels, step, cleared):
        if (at := probe(stretch, skipped)) is not None:
            try:
                row, _ = meter.compare(line[0], line[at], closely=step < COARSE_PERCENT)
                levels[at] = row.change_percent or 0.0
            except _UnmeasuredError as error:
                skipped[at] = str(error)
        elif confirmed := _confirmed(meter, line, stretch, rise(levels, stretch), whole):
            found = found.model_copy(update={"stretch": stretch, "step": confirmed})
            break
        else:
            cleared.add(stretch)
    return found.model_copy(update={"smallest_step": step, "levels": levels, "skipped": skipped})


def _line(repo: Path, good: str, bad: str) -> list[str]:
    first, last = resolve(repo, good), resolve(repo, bad)
    if first == last:
        raise UserError(f"{good} and {bad} are the same commit. Name an older one as GOOD.")
    if not commits.is_ancestor(repo, first, last):
        swapped = commits.is_ancestor(repo, last, first)
        step = "Put the older first." if swapped else "Name one that is, or fetch more history."
        raise UserError(f"{good} is not an ancestor of {bad}. {step}")
    return [first, *commits.first_parent_history(repo, last, first)]


def _one_name(repo: Path, bad: str, pattern: str, settings: Settings, progress: Progress) -> str:
    """Before counting, which for a glob could be the whole suite."""
    if not any(sign in pattern for sign in "*?["):
        return pattern
    with open_tree(repo, bad, settings, [pattern], progress) as tree:
        names = [entry.name for entry in tree.entries]
    if len(names) > 1:
        raise UserError(f"-k matches {some(names)}. Name one of them.")
    return names[0]


def _confirmed(
    meter: "_Bisector", line: list[str], stretch: CommitRange, expected: float, whole: Row
) -> Row | None:
    """No commit is named until it has been measured against its own neighbour."""
    if stretch == (0, len(line) - 1):
        return whole
    before, after = (line[at] for at in stretch)
    try:
        row, change = meter.compare(before, after, closely=True)
    except _UnmeasuredError as error:
        raise UserError(
            f"The step lies in {before[:7]}..{after[:7]}, but they cannot be compared. {error}"
        ) from None
    return row if change > expected / 2 else None


@dataclass(frozen=True)
class _Bisector:
    request: Request
    progress: Progress

    def compare(self, base: str, head: str, *, closely: bool) -> tuple[Row, float]:
        """The row, and its change if that is clear of the noise."""
        self.progress.stage(f"Measuring {head[:7]} against {base[:7]}")
        threshold = CLOSE_PERCENT if closely else _NO_THRESHOLD
        settings = with_thresholds(self.request.settings, {"*": threshold})
        request = replace(self.request, base=base, head=head, settings=settings)
        part = measure(request, self.progress)
        report = judge([part], request.settings)
        row = report.rows[0] if report.rows else None
        if row is None or (report.error and not row.error and row.verdict != "skipped"):
            raise _UnmeasuredError(report.error)
        if row.change_percent is None:
            raise _UnmeasuredError(_why_no_counts(row, base, head))
        return row, clear_change(part.runs[0])


def _why_no_counts(row: Row, base: str, head: str) -> str:
    if row.verdict in ("skipped", "flaky"):
        return f"{row.name} is {row.verdict}: {row.note}"
    where = base if row.verdict in ("fixed", "new", "broken_trunk") else head
    said = (row.error or "").strip().rpartition("\n")[2]
    return f"{row.name} does not run at {where[:7]}" + (f": {said}" if said else ".")
