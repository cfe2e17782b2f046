"""Finding the commit that raised a benchmark's cost. It takes new samples, and needs no history."""

import contextlib
import logging
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import resolve
from drcompile.history import commits
from drcompile.history.bisect_gauges import (
    CommitLine,
    CostGauge,
    CountGauge,
    Gauge,
    NotComparableError,
)
from drcompile.history.comparisons import Comparisons
from drcompile.measure.compare import Request
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import for_each_tree
from drcompile.models.bisect_result import Bisection
from drcompile.models.history import LandedCommit
from drcompile.text import some
from drcompile.trend.bisect_search import CommitRange, measure_to_follow, probe, suspect

logger = logging.getLogger(__name__)


def bisect(
    repo: Path,
    good: str,
    bad: str,
    pattern: str,
    settings: Settings,
    progress: Progress,
    cost: str | None = None,
) -> list[Bisection]:
    """Search the commits from `good` to `bad` for those that made a benchmark cost more.

    It follows `cost` alone, or else the count and each cost in `block-on`, with a result for each.
    """
    shas = _commits_between(repo, good, bad)
    name = _single_benchmark(repo, shas[-1], pattern, settings, progress, cost)
    rules = settings.for_names([name]).rules(name)
    rules = rules.model_copy(update={"block_on": (cost,)}) if cost else rules
    request = Request(
        repo,
        shas[0],
        shas[-1],
        settings,
        target=shas[-1],
        patterns=(name,),
        skippable=(name,),
        environment=settings.environment_of(name),
    )
    changes = [change for _, change in commits.describe(repo, shas[1:])]
    with contextlib.closing(Comparisons(request, progress)) as comparisons:
        line = CommitLine(comparisons, shas, settings, rules, progress)
        try:
            count = None if cost else CountGauge(line)
            whole = line.costs(line.whole)[0] if rules.block_on else None
        except NotComparableError as error:
            raise UserError(f"{good} and {bad} cannot be compared. {error}") from None
        results = []
        for each in dict.fromkeys(rules.block_on):
            assert whole is not None
            if measure := measure_to_follow(whole, each):
                found = _search(line, CostGauge(line, measure), changes)
                results.append(found.model_copy(update={"cost": each, "measure": measure}))
            else:
                failed = each in line.costs(line.whole)[1]
                flat = Bisection(good=shas[0], commits=changes, whole=whole, rose=False)
                results.append(flat.model_copy(update={"cost": each, "unmeasured": failed}))
        if count is None:
            return results
        risen, level = ([x for x in results if x.rose == rose] for rose in (True, False))
        # Next to a cost that blocks, a change in the count that would not block is no news.
        if count.total > (rules.threshold if risen else 0):
            return [_search(line, count, changes), *risen, *level]
        flat = Bisection(good=shas[0], commits=changes, whole=count.whole, rose=False)
        return [*risen, flat.model_copy(update={"minor": count.total > 0}), *level]


def _search(line: CommitLine, gauge: Gauge, changes: list[LandedCommit]) -> Bisection:
    """Narrow a rise down to two neighbouring commits, and compare those directly."""
    levels, skipped = {0: 0.0, len(changes): gauge.total}, dict[int, str]()
    cleared: set[CommitRange] = set()
    confirmed = None
    while span := suspect(levels, gauge.step, cleared):
        line.comparisons.close(keep=[line.pair(span)])
        if (index := probe(span, skipped)) is not None:
            try:
                levels[index] = gauge.level(index)
            except NotComparableError as error:
                logger.debug("Skipping %s: %s", line.shas[index], error)
                skipped[index] = str(error)
            continue
        try:
            confirmed = gauge.whole if span == line.whole else gauge.confirm(span, levels)
        except NotComparableError as error:
            before, after = line.pair(span)
            raise UserError(
                f"The step lies in {before[:7]}..{after[:7]}, but they cannot be compared. {error}"
            ) from None
        if confirmed:
            break
        cleared.add(span)
    return Bisection(
        good=line.shas[0],
        commits=changes,
        whole=gauge.whole,
        rose=True,
        smallest_step=gauge.step,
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
    repo: Path, bad: str, pattern: str, settings: Settings, progress: Progress, cost: str | None
) -> str:
    """Resolve a glob to one name before anything is counted: it could match the whole suite."""
    placed = settings.environment_of(pattern) in settings.environment_names
    if placed and cost != "growth" and not any(wildcard in pattern for wildcard in "*?["):
        return pattern
    trees = for_each_tree(repo, bad, settings, [pattern], progress, lambda tree: tree)
    benchmarks = [info for tree in trees for info in tree.benchmarks]
    names = [info.name for info in benchmarks]
    if len(names) > 1:
        raise UserError(f"-k matches {some(names)}. Name one of them.")
    if cost == "growth" and not benchmarks[0].size:
        raise UserError(f"{names[0]} has no size, so it has no growth. Give it a `scale`.")
    return names[0]
