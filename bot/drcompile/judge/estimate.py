"""The change between two sets of samples, and how well it is known. All in log units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from drcompile.models.measurements import Sample

# The scatter of one sample on torch, and the offset that all samples of a process share as a
# multiple of it. docs/verdicts.md has the measurements behind both.
TYPICAL_STDEV = 0.0012
PROCESS_OFFSET = 0.4
# Calibration says nothing of a row with noise of its own, so that multiple grows to 1 by this
# scatter. Otherwise an offset between its processes would pass for a change.
FULL_OFFSET_STDEV = 3 * TYPICAL_STDEV
# How many degrees of freedom NOISE is worth against a row's own scatter.
PRIOR_DOF = 4
# Rounds that differ more than chance does this rarely have an offset of their own.
DISAGREEMENT = 0.001

RoundCounts = tuple[Sequence[float], Sequence[float]]
"""The log counts of base and of head, from one pair of processes."""


@dataclass(frozen=True)
class Estimate:
    change: float
    error: float
    """The standard error of `change`."""
    stdev: float
    """The standard deviation of one sample, as seen."""
    dof: int
    by_round: tuple[float, ...]
    pairs: int
    rounds_disagree: bool

    @property
    def margin(self) -> float:
        """Half of the 95% interval."""
        dof = self.dof if self.rounds_disagree else self.dof + PRIOR_DOF
        return t_critical(0.025, dof) * self.error


def rounds_of(base: Iterable[Sample], head: Iterable[Sample]) -> list[RoundCounts]:
    """Only rounds that both sides finished: the two share a hash seed, which moves the count."""
    grouped: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, samples in enumerate((base, head)):
        for sample in samples:
            grouped[sample.round][side].append(math.log(sample.count))
    return [both for _, both in sorted(grouped.items()) if both[0] and both[1]]


def estimate(rounds: Sequence[RoundCounts]) -> Estimate:
    squares, dof, changes, spans = 0.0, 0, [], []
    for base, head in rounds:
        base_mean, head_mean = sum(base) / len(base), sum(head) / len(head)
        squares += sum((x - base_mean) ** 2 for x in base) + sum((x - head_mean) ** 2 for x in head)
        dof += len(base) + len(head) - 2
        changes.append(head_mean - base_mean)
        spans.append(1 / len(base) + 1 / len(head))
    seen = squares / dof if dof else 0.0
    # A few samples can agree by luck, so a low scatter is pulled up. A high one is believed.
    variance = max(seen, (squares + PRIOR_DOF * TYPICAL_STDEV**2) / (dof + PRIOR_DOF))
    offset = min(max(PROCESS_OFFSET, math.sqrt(seen) / FULL_OFFSET_STDEV), 1)
    weights = [1 / (variance * (span + 2 * offset**2)) for span in spans]
    change = sum(w * c for w, c in zip(weights, changes, strict=True)) / sum(weights)
    error = 1 / math.sqrt(sum(weights))

    between = len(rounds) - 1
    spread = sum(w * (c - change) ** 2 for w, c in zip(weights, changes, strict=True))
    disagree = between > 0 and spread / between > _fisher(between, dof + PRIOR_DOF)
    if disagree:
        # Then each round is worth one observation, however many samples it holds.
        change = sum(changes) / len(changes)
        error = math.sqrt(sum((c - change) ** 2 for c in changes) / between / len(changes))
        dof = between
    return Estimate(
        change=change,
        error=error,
        stdev=math.sqrt(seen),
        dof=max(dof, 1),
        by_round=tuple(changes),
        pairs=sum(min(len(base), len(head)) for base, head in rounds),
        rounds_disagree=disagree,
    )


def percent(log_change: float) -> float:
    return 100 * math.expm1(min(log_change, 60))


@cache
def t_critical(tail: float, dof: int) -> float:
    """The value that Student's t exceeds with this probability."""
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    return -float(stdtrit(dof, tail))


@cache
def _fisher(between: int, within: int) -> float:
    from scipy.special import fdtri

    return float(fdtri(between, within, 1 - DISAGREEMENT))
