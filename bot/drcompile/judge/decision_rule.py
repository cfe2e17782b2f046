"""The decision rule: what the counts say so far, or how many more to take."""

import math
from collections.abc import Sequence
from typing import Literal

from drcompile.judge.estimate import TYPICAL_STDEV, Estimate, RoundCounts, estimate, t_critical

Decision = Literal["unchanged", "regression", "improvement", "flaky"]

# Pairs of samples in each round. Seven pairs come before any block: a count that flips between
# two levels puts all of head's samples on the upper one and all of base's on the lower once in
# 4^7 tries, and no test of scatter can see that.
ROUNDS = (2, 5, 5, 5)
# The chance that noise alone blocks a report, shared out over its rows and their looks.
FALSE_BLOCKS = 0.0005
# Standard errors between a change and the threshold, for a row to stop as unchanged.
UNCHANGED_SIGMAS = 3.0
# A scatter over this multiple of the calibrated noise is the benchmark's own.
NOISY_FACTOR = 3.0
# A gap between the sides of this many times the merge base's whole range is no chance.
SEPARATION_FACTOR = 4.0


def decide(rounds: Sequence[RoundCounts], threshold: float, rows: int) -> Decision | int:
    """A finding, or the number of pairs to take next from new processes.

    `threshold` is in percent, and `rows` is the size of the whole report.
    """
    if not rounds:
        return ROUNDS[0]
    seen = estimate(rounds)
    last = len(rounds) >= len(ROUNDS)
    more = ROUNDS[min(len(rounds), len(ROUNDS) - 1)]
    if seen.pairs < ROUNDS[0] and not last:
        return more
    sign = 1 if seen.change > 0 else -1
    size = abs(seen.change)
    limit = abs(math.log1p(sign * min(threshold, 99 if sign < 0 else math.inf) / 100))
    if size + max(UNCHANGED_SIGMAS * seen.error, seen.margin) < limit:
        return "unchanged"

    confirmed = len(rounds) > 1 and seen.pairs >= sum(ROUNDS[:2])
    borderline = size - seen.margin < limit
    if (
        confirmed
        and size > limit
        and (last or not borderline)
        and _is_significant(seen, limit, rows, last)
    ):
        return "regression" if sign > 0 else "improvement"

    # Scatter that the change itself brought must not excuse it.
    if confirmed and _ranges_disjoint(rounds, limit):
        return "regression" if last else more

    noisy = seen.stdev > NOISY_FACTOR * TYPICAL_STDEV or seen.rounds_disagree
    if last:
        within = size + seen.margin < limit if noisy else size <= limit
        return "unchanged" if within else "flaky"
    if confirmed and _cannot_converge(seen, limit):
        return "flaky"
    return more


def _is_significant(seen: Estimate, limit: float, rows: int, last: bool) -> bool:
    """Whether noise cannot account for the change, and the fresh rounds bear it out alone."""
    sign = math.copysign(1, seen.change)
    fresh = [sign * change for change in seen.by_round[1:]]
    if seen.rounds_disagree:
        # The cost of a real slowdown can depend on the hash seed. A few rounds cannot reach the
        # usual level, but rows like this are too rare to need a share of it.
        everywhere = min(sign * change for change in seen.by_round) > limit
        return last and everywhere and abs(seen.change) > t_critical(0.001, seen.dof) * seen.error
    tail = FALSE_BLOCKS / (max(rows, 1) * (len(ROUNDS) - 1))
    # A few samples can understate a noisy row's scatter by half, and more are still to be had.
    caution = 2 if seen.stdev > 1.25 * TYPICAL_STDEV and not last else 1
    return (
        abs(seen.change) > caution * t_critical(tail, seen.dof) * seen.error
        and sum(fresh) / len(fresh) > limit / 2
    )


def _ranges_disjoint(rounds: Sequence[RoundCounts], limit: float) -> bool:
    """Whether the merge base is steady, and even head's best sample is too slow."""
    base = [count for counts, _ in rounds for count in counts]
    gap = min(min(head) for _, head in rounds) - max(base)
    return gap > max(limit, SEPARATION_FACTOR * (max(base) - min(base)))


def _cannot_converge(seen: Estimate, limit: float) -> bool:
    """No sign of a change, and the whole budget would not narrow the interval enough."""
    at_best = seen.error * math.sqrt(seen.pairs / sum(ROUNDS))
    return not seen.rounds_disagree and abs(seen.change) < seen.margin and 2 * at_best > limit
