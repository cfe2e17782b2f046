"""The search for a step among commits, which are numbered from 0, the good one.

Every commit is measured against the good one, so errors do not add up. A stretch that rose by less
than a step cannot hold one, unless something else in it fell, and so is never looked into.
"""

import itertools
from collections.abc import Container, Mapping

from drcompile.trend.small_changes import SMALLEST_PERCENT

# A step is at least this share of the whole rise, and over the threshold; or half of it.
SHARE = 0.3

CommitRange = tuple[int, int]


def smallest_step(whole: float, threshold: float) -> float:
    """All in percent."""
    return max(SMALLEST_PERCENT, min(whole / 2, max(threshold, SHARE * whole)))


def rise(levels: Mapping[int, float], stretch: CommitRange) -> float:
    """`levels` are in percent over the good commit."""
    before, after = (100 + levels[at] for at in stretch)
    return 100 * (after / before - 1)


def suspect(
    levels: Mapping[int, float], step: float, cleared: Container[CommitRange]
) -> CommitRange | None:
    """The first stretch between measured commits that rose by a step. None: the rise is gradual."""
    stretches = itertools.pairwise(sorted(levels))
    return next(
        (s for s in stretches if s not in cleared and levels[s[1]] - levels[s[0]] >= step), None
    )


def probe(stretch: CommitRange, skipped: Container[int]) -> int | None:
    """The commit to measure next, or None if none is left inside the stretch.

    Commits that do not build come in runs, so it tries ever further from the middle.
    """
    middle, inside = sum(stretch) // 2, range(stretch[0] + 1, stretch[1])
    leaps = (middle + (-2) ** power for power in range(len(inside).bit_length()))
    tries = itertools.chain([middle], leaps, inside)
    return next((at for at in tries if at in inside and at not in skipped), None)
