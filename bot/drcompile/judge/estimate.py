"""The change between two sets of samples, and how well it is known. All in log units."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from drcompile.models.measurements import Sample

# The scatter of one sample on torch, and the offset that all samples of a process share as a
# multiple of it. docs/verdicts.md has the measurements behind both.
NOISE = 0.0012
PROCESS_OFFSET = 0.4
# Calibration says nothing of a row with noise of its own, so that multiple grows to 1 by this
# scatter. Otherwise an offset between its processes would pass for a change.
WILD = 3 * NOISE
# How many degrees of freedom NOISE is worth against a row's own scatter.
PRIOR_FREEDOM = 4
# Rounds that differ more than chance does this rarely have an offset of their own.
DISAGREEMENT = 0.001

Round = tuple[Sequence[float], Sequence[float]]
"""The log counts of base and of head, from one pair of processes."""


@dataclass(frozen=True)
class Estimate:
    change: float
    error: float
    """The standard error of `change`."""
    scatter: float
    """The standard deviation of one sample, as seen."""
    freedom: int
    by_round: tuple[float, ...]
    pairs: int
    rounds_disagree: bool

    @property
    def margin(self) -> float:
        """Half of the 95% interval."""
        freedom = self.freedom if self.rounds_disagree else self.freedom + PRIOR_FREEDOM
        return student(0.025, freedom) * self.error


def rounds_of(base: Iterable[Sample], head: Iterable[Sample]) -> list[Round]:
    """Only rounds that both sides finished: the two share a hash seed, which moves the count."""
    grouped: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for side, samples in enumerate((base, head)):
        for sample in samples:
            grouped[sample.round][side].append(math.log(sample.count))
    return [both for _, both in sorted(grouped.items()) if both[0] and both[1]]


def estimate(rounds: Sequence[Round]) -> Estimate:
    squares, freedom, changes, spans = 0.0, 0, [], []
    for base, head in rounds:
        base_mean, head_mean = sum(base) / len(base), sum(head) / len(head)
        squares += sum((x - base_mean) ** 2 for x in base) + sum((x - head_mean) ** 2 for x in head)
        freedom += len(base) + len(head) - 2
        changes.append(head_mean - base_mean)
        spans.append(1 / len(base) + 1 / len(head))
    seen = squares / freedom if freedom else 0.0
    # A few samples can agree by luck, so a low scatter is pulled up. A high one is believed.
    variance = max(seen, (squares + PRIOR_FREEDOM * NOISE**2) / (freedom + PRIOR_FREEDOM))
    offset = min(max(PROCESS_OFFSET, math.sqrt(seen) / WILD), 1)
    weights = [1 / (variance * (span + 2 * offset**2)) for span in spans]
    change = sum(w * c for w, c in zip(weights, changes, strict=True)) / sum(weights)
    error = 1 / math.sqrt(sum(weights))

    between = len(rounds) - 1
    spread = sum(w * (c - change) ** 2 for w, c in zip(weights, changes, strict=True))
    disagree = between > 0 and spread / between > _fisher(between, freedom + PRIOR_FREEDOM)
    if disagree:
        # Then each round is worth one observation, however many samples it holds.
        change = sum(changes) / len(changes)
        error = math.sqrt(sum((c - change) ** 2 for c in changes) / between / len(changes))
        freedom = between
    return Estimate(
        change=change,
        error=error,
        scatter=math.sqrt(seen),
        freedom=max(freedom, 1),
        by_round=tuple(changes),
        pairs=sum(min(len(base), len(head)) for base, head in rounds),
        rounds_disagree=disagree,
    )


def percent(log_change: float) -> float:
    return 100 * math.expm1(min(log_change, 60))


@cache
def student(tail: float, freedom: int) -> float:
    """The value that Student's t exceeds with this probability."""
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    return -float(stdtrit(freedom, tail))


@cache
def _fisher(between: int, within: int) -> float:
    from scipy.special import fdtri

    return float(fdtri(between, within, 1 - DISAGREEMENT))
