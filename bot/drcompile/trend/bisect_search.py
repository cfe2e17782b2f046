"""Chooses which commits `drcompile bisect` measures. They are numbered from the good commit, 0.

Every commit is compared with the good one, so errors do not add up. A range that rose by less than
the smallest step is never searched: it can hold such a step only if something else in it fell.
"""

import itertools
from collections.abc import Container, Mapping

from drcompile.trend.small_changes import SMALLEST_PERCENT

# A step is at least this share of the total increase and at least the threshold, but half of the
# total is always enough.
SHARE = 0.3

CommitRange = tuple[int, int]


def smallest_step(total: float, threshold: float) -> float:
    """Return the smallest increase worth finding, given the total increase. All are in percent."""
    return max(SMALLEST_PERCENT, min(total / 2, max(threshold, SHARE * total)))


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
