"""Simulated counts, for tests that need many comparisons: a real one takes up to 20 CPU-seconds.

The noise is resampled from real counts, and the real decision rule says when to stop sampling.
"""

import math

from drcompile.judge.costs import NOISY_PAIRS
from drcompile.judge.verdict import pairs_wanted
from drcompile.models.costs import MEASURES
from drcompile.models.measurements import (
    BenchmarkSamples,
    Sample,
    SideSamples,
)
from tools.calibration.simulation import recorded_noise

NOISES = recorded_noise()
"""The noise of each benchmark in tools/calibration/counts.json."""


def sampled(counts, rules, noise, chance, name="area"):
    """Draw samples until the judge has enough.

    `counts` are the true counts of base and head, with None for a side that fails.
    """
    if None in counts:
        sides = (
            SideSamples(samples=[Sample(count=round(count))] * 2)
            if count
            else SideSamples(errors=["Bad"] * 2)
            for count in counts
        )
        return BenchmarkSamples(
            name=name, metric="m", **dict(zip(("base", "head"), sides, strict=True))
        )
    sides, pairs, number = ([], []), 2, 0
    while pairs:
        offsets = 0, chance.choice(noise.offsets)
        for samples, count, offset in zip(sides, counts, offsets, strict=True):
            samples += [
                Sample(count=round(count * math.exp(offset + residual)), round=number)
                for residual in chance.choices(noise.residuals, k=pairs)
            ]
        base, head = (SideSamples(samples=samples) for samples in sides)
        run = BenchmarkSamples(name=name, metric="m", base=base, head=head)
        pairs, number = pairs_wanted(run, rules, 1), number + 1
    return run


def with_costs(run, base, head):
    """Give each side these amounts of measures and compile statistics, in enough runs to judge."""
    sides = {}
    for name, amounts in (("base", base), ("head", head)):
        work = {kind: int(amount) for kind, amount in amounts.items() if kind not in MEASURES}
        costs = {key: [amounts[key]] * NOISY_PAIRS for key in amounts.keys() & MEASURES.keys()}
        samples = [each.model_copy(update={"work": work}) for each in getattr(run, name).samples]
        if work:  # A rise in a compile statistic must repeat in a second round.
            later = samples[-1].round + 1
            samples += [each.model_copy(update={"round": later}) for each in samples]
        sides[name] = SideSamples(samples=samples, costs=costs)
    return run.model_copy(update=sides)
