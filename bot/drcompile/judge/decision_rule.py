"""The sequential test that turns counts into a verdict, or asks for more samples.

Its error rates are calibrated by tools/calibration/simulation.py. Run that after any change to the
arithmetic.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from drcompile.judge.estimate import (
    TYPICAL_STDEV,
    Estimate,
    RoundCounts,
    estimate,
    percent,
    t_critical,
)

# Pairs of samples in each round. Nothing blocks before seven pairs. A count that flips between two
# levels puts all of head's samples on the upper level and all of base's on the lower one once in
# 4^7 tries, and the standard deviation does not show it.
ROUNDS = (2, 5, 5, 5)
# The chance that noise alone blocks a report, divided among its benchmarks and their rounds.
FALSE_BLOCKS = 0.0005
# A benchmark is unchanged once its change is this many standard errors below the threshold.
UNCHANGED_SIGMAS = 3.0
# A benchmark is noisy if its standard deviation is over this multiple of the typical one.
NOISY_FACTOR = 3.0
# A gap between the sides is not chance if it is this multiple of the range of base's samples.
SEPARATION_FACTOR = 4.0
# One pair can pass a benchmark if its calls moved by less than the first share of the threshold,
# and its count by less than the second.
STEADY_CALLS, STEADY_COUNT = 0.1, 1 / 3
# One pair can settle a change that is this many percentage points past the threshold, if the calls
# moved by at least half as much in each of PROBES pairs of probes. That makes seven pairs again.
LARGE_POINTS, PROBES = 5.0, sum(ROUNDS[:2]) - 1

CountVerdict = Literal["unchanged", "regression", "improvement", "flaky"]


@dataclass(frozen=True)
class MoreSamples:
    """No verdict yet: take this many more pairs of samples, from new processes."""

    pairs: int


Decision = CountVerdict | MoreSamples


def decide(
    rounds: Sequence[RoundCounts], threshold: float, report_size: int, calls: Sequence[float] = ()
) -> Decision:
    """Give the verdict that the counts so far support, or ask for another round.

    `threshold` is in percent. `report_size` is the number of benchmarks in all shards together.
    `calls` is the log change in the number of Python calls, in each pair of probes.
    """
    expected = expected_verdict(calls, threshold)
    if not rounds:
        return MoreSamples(1 if expected else ROUNDS[0])
    observed = estimate(rounds)
    if expected and observed.pairs == 1:
        return expected if _bears_out(observed, expected, threshold) else MoreSamples(1)
    last = len(rounds) >= len(ROUNDS)
    more = MoreSamples(ROUNDS[min(len(rounds), len(ROUNDS) - 1)])
    if observed.pairs < ROUNDS[0] and not last:
        return more
    sign = 1 if observed.change > 0 else -1
    size = abs(observed.change)
    log_threshold = abs(math.log1p(sign * min(threshold, 99 if sign < 0 else math.inf) / 100))
    if size + max(UNCHANGED_SIGMAS * observed.error, observed.margin) < log_threshold:
        return "unchanged"

    confirmed = len(rounds) > 1 and observed.pairs >= sum(ROUNDS[:2])
    borderline = size - observed.margin < log_threshold
    if (
        confirmed
        and size > log_threshold
        and (last or not borderline)
        and _is_significant(observed, log_threshold, report_size, last)
    ):
        return "regression" if sign > 0 else "improvement"

    # A change must not pass because it also made the benchmark noisy.
    if confirmed and _ranges_disjoint(rounds, log_threshold):
        return "regression" if last else more

    noisy = observed.stdev > NOISY_FACTOR * TYPICAL_STDEV or observed.rounds_disagree
    if last:
        within = size + observed.margin < log_threshold if noisy else size <= log_threshold
        return "unchanged" if within else "flaky"
    if confirmed and _cannot_converge(observed, log_threshold):
        return "flaky"
    return more


def expected_verdict(calls: Sequence[float], threshold: float) -> CountVerdict | None:
    """The verdict that one pair of samples can confirm, given these changes in calls."""
    if calls and max(map(abs, calls)) < STEADY_CALLS * math.log1p(threshold / 100):
        return "unchanged"
    if len(calls) >= PROBES and calls_moved_far(calls, threshold, share=0.5):
        return "regression" if calls[0] > 0 else "improvement"
    return None


def calls_moved_far(calls: Sequence[float], threshold: float, share: float = 1) -> bool:
    """Whether every pair of probes moved the same way, by this share of a large change."""
    least = share * _large_change(threshold)
    return bool(calls) and (min(calls) > least or max(calls) < -least)


def _large_change(threshold: float) -> float:
    return math.log1p((threshold + LARGE_POINTS) / 100)


def _bears_out(observed: Estimate, expected: CountVerdict, threshold: float) -> bool:
    """Whether a single pair of samples confirms what the probes point to."""
    if expected == "unchanged":
        size, log_threshold = abs(observed.change), math.log1p(threshold / 100)
        far_inside = size < STEADY_COUNT * log_threshold
        return far_inside and size + UNCHANGED_SIGMAS * observed.error < log_threshold
    if expected == "regression":
        return observed.change > _large_change(threshold)
    return percent(observed.change) < -threshold - LARGE_POINTS


def _is_significant(observed: Estimate, log_threshold: float, report_size: int, last: bool) -> bool:
    """Whether noise cannot explain the change, and the rounds after the first also show it."""
    sign = math.copysign(1, observed.change)
    later_rounds = [sign * change for change in observed.by_round[1:]]
    if observed.rounds_disagree:
        # The cost of a real slowdown can depend on the hash seed. A few rounds cannot reach the
        # usual significance level, but such benchmarks are too rare to add many false blocks.
        in_every_round = min(sign * change for change in observed.by_round) > log_threshold
        return (
            last
            and in_every_round
            and abs(observed.change) > t_critical(0.001, observed.dof) * observed.error
        )
    tail = FALSE_BLOCKS / (max(report_size, 1) * (len(ROUNDS) - 1))
    # A few samples can show half of the true standard deviation, so ask for more while we can.
    caution = 2 if observed.stdev > 1.25 * TYPICAL_STDEV and not last else 1
    return (
        abs(observed.change) > caution * t_critical(tail, observed.dof) * observed.error
        and sum(later_rounds) / len(later_rounds) > log_threshold / 2
    )


def _ranges_disjoint(rounds: Sequence[RoundCounts], log_threshold: float) -> bool:
    """Whether the merge base is steady, and even head's best sample is too slow."""
    base = [count for counts, _ in rounds for count in counts]
    gap = min(min(head) for _, head in rounds) - max(base)
    return gap > max(log_threshold, SEPARATION_FACTOR * (max(base) - min(base)))


def _cannot_converge(observed: Estimate, log_threshold: float) -> bool:
    """Whether no change shows, and all remaining rounds would not narrow the interval enough."""
    best_error = observed.error * math.sqrt(observed.pairs / sum(ROUNDS))
    return (
        not observed.rounds_disagree
        and abs(observed.change) < observed.margin
        and 2 * best_error > log_threshold
    )
