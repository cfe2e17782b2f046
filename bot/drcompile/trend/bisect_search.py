"""Chooses which commits `drcompile bisect` measures. They are numbered from the good commit, 0.

Every commit is compared with the good one, so errors do not add up. A range that rose by less than
the smallest step is never searched: it can hold such a step only if something else in it fell.
"""

import itertools
from collections.abc import Container, Mapping

from drcompile.config import Rules
from drcompile.models.report import Row
from drcompile.trend.measures import followed, least_warning, risen
from drcompile.trend.small_changes import SMALLEST_PERCENT

# A step is at least this share of the total increase and at least the threshold, but half of the
# total is always enough.
SHARE = 0.3

CommitRange = tuple[int, int]


def smallest_step(total: float, threshold: float) -> float:
    """Return the smallest increase worth finding, given the total increase. All are in percent."""
    return max(SMALLEST_PERCENT, min(total / 2, max(threshold, SHARE * total)))


def measure_to_follow(whole: Row, cost: str) -> str | None:
    """Choose among a cost's measures that clearly rose: an exact one, then the largest rise."""
    measures, steps = followed(), {each.measure: each.steps for each in whole.rises}
    rose = [name for name in risen(whole) if measures[name].cost == cost]
    return min(rose, key=lambda name: (measures[name].noisy, -steps.get(name, 0)), default=None)


def cost_change(row: Row, measure: str) -> float:
    """Return head minus base. It is 0 if nothing gave a reason to take the measure."""
    amounts = row.costs.get(measure)
    return round(amounts.head - amounts.base, 4) if amounts else 0.0


def smallest_cost_step(whole: Row, measure: str, rules: Rules) -> float:
    """Return the smallest increase in a measure that is worth finding, in its unit."""
    total = cost_change(whole, measure)
    warns = least_warning(measure, whole.costs[measure].base, rules)
    return min(total / 2, max(warns, SHARE * total))


def is_cost_step(row: Row, measure: str, expected: float, rules: Rules) -> bool:
    """Whether a direct comparison bears out a step of about the expected size."""
    change = cost_change(row, measure)
    if change <= expected / 2:
        return False
    # A step too small to warn is never confirmed by more runs, so only an exact one is believed.
    small = change <= least_warning(measure, row.costs[measure].base, rules)
    return measure in risen(row) or (small and not followed()[measure].noisy)


def rise(levels: Mapping[int, float], commit_range: CommitRange) -> float:
    """Return the change over a range in percent, given each commit's change from the good one."""
    before, after = (100 + levels[index] for index in commit_range)
    return 100 * (after / before - 1)


def suspect(
    levels: Mapping[int, float], step: float, cleared: Container[CommitRange]
) -> CommitRange | None:
    """Return the first range between measured commits that rose by `step` and is not `cleared`.

    None means that the increase is gradual.
    """
    for start, end in itertools.pairwise(sorted(levels)):
        if (start, end) not in cleared and levels[end] - levels[start] >= step:
            return start, end
    return None


def probe(commit_range: CommitRange, skipped: Container[int]) -> int | None:
    """Return the commit to measure next, or None if none is left inside the range.

    Commits that do not build tend to be adjacent, so each try is further from the middle.
    """
    middle, inside = sum(commit_range) // 2, range(commit_range[0] + 1, commit_range[1])
    leaps = (middle + (-2) ** power for power in range(len(inside).bit_length()))
    tries = itertools.chain([middle], leaps, inside)
    return next((index for index in tries if index in inside and index not in skipped), None)
