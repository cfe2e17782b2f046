"""Estimates the change between two sets of samples, and its standard error.

All values are natural logarithms, so a small difference is a relative change.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from drcompile.models.measurements import Sample

# The standard deviation of one sample on torch, and the offset that all samples of a process share,
# as a multiple of it. `make calibrate` measures both.
TYPICAL_STDEV = 0.0012
PROCESS_OFFSET = 0.4
# Calibration does not cover a benchmark with noise of its own, so that multiple grows to 1 at this
# standard deviation. Otherwise an offset between its processes would look like a change.
FULL_OFFSET_STDEV = 3 * TYPICAL_STDEV
# The weight of TYPICAL_STDEV against a benchmark's observed noise, in degrees of freedom.
PRIOR_DOF = 4
# The significance level of the F-test for whether the rounds disagree.
DISAGREEMENT = 0.001

RoundCounts = tuple[Sequence[float], Sequence[float]]
"""The log counts of base and of head, from one pair of processes."""


@dataclass(frozen=True)
class Estimate:
    """The change from base to head, and how precisely it is known."""

    change: float
    error: float
    """The standard error of `change`."""
    stdev: float
    """The observed standard deviation of one sample."""
    dof: int
    """The degrees of freedom of `error`."""
    by_round: tuple[float, ...]
    """The change in each round."""
    pairs: int
    rounds_disagree: bool
    """The rounds differ by more than the noise within them explains."""

    @property
    def margin(self) -> float:
        """Half the width of the 95% confidence interval."""
        dof = self.dof if self.rounds_disagree else self.dof + PRIOR_DOF
        return t_critical(0.025, dof) * self.error


def rounds_of(base: Iterable[Sample], head: Iterable[Sample]) -> list[RoundCounts]:
    """Group the log counts by round, keeping only the rounds that both sides finished.

    The two sides of a round share a hash seed, which affects the count.
    """
    grouped: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, samples in enumerate((base, head)):
        for sample in samples:
            grouped[sample.round][side].append(math.log(sample.count))
    return [both for _, both in sorted(grouped.items()) if both[0] and both[1]]


def estimate(rounds: Sequence[RoundCounts]) -> Estimate:
    """Average the rounds' changes, weighting each by the inverse of its variance."""
    squares, dof, changes, mean_variances = 0.0, 0, [], []
    for base, head in rounds:
        base_mean, head_mean = sum(base) / len(base), sum(head) / len(head)
        squares += sum((x - base_mean) ** 2 for x in base) + sum((x - head_mean) ** 2 for x in head)
        dof += len(base) + len(head) - 2
        changes.append(head_mean - base_mean)
        mean_variances.append(1 / len(base) + 1 / len(head))
    observed = squares / dof if dof else 0.0
    # A few samples can agree by luck, so a low variance is pulled up towards the typical one.
    variance = max(observed, (squares + PRIOR_DOF * TYPICAL_STDEV**2) / (dof + PRIOR_DOF))
    offset = min(max(PROCESS_OFFSET, math.sqrt(observed) / FULL_OFFSET_STDEV), 1)
    weights = [1 / (variance * (mean_variance + 2 * offset**2)) for mean_variance in mean_variances]
    change = sum(weight * c for weight, c in zip(weights, changes, strict=True)) / sum(weights)
    error = 1 / math.sqrt(sum(weights))

    between = len(rounds) - 1
    spread = sum(weight * (c - change) ** 2 for weight, c in zip(weights, changes, strict=True))
    disagree = between > 0 and spread / between > _f_critical(between, dof + PRIOR_DOF)
    if disagree:
        # Then each round is worth one observation, however many samples it holds.
        change = sum(changes) / len(changes)
        error = math.sqrt(sum((c - change) ** 2 for c in changes) / between / len(changes))
        dof = between
    return Estimate(
        change=change,
        error=error,
        stdev=math.sqrt(observed),
        dof=max(dof, 1),
        by_round=tuple(changes),
        pairs=sum(min(len(base), len(head)) for base, head in rounds),
        rounds_disagree=disagree,
    )


def percent(log_change: float) -> float:
    """Convert a change in log units to percent."""
    return 100 * math.expm1(min(log_change, 60))


@cache
def t_critical(tail: float, dof: int) -> float:
    """Return the value that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    return -float(stdtrit(dof, tail))


@cache
def _f_critical(between: int, within: int) -> float:
    from scipy.special import fdtri

    return float(fdtri(between, within, 1 - DISAGREEMENT))
