"""Filtering out the noise that collisions in CPython's type cache add to a whole-call count.

In a small hot loop, one collision can add several percent. About one process in ten has one, and
it only ever adds, so the lowest of a few runs is the code's own cost. Code that looks up many
attributes has a few small collisions in every process, and there the mean of more runs helps.
"""

import math
import statistics
from collections.abc import Sequence

from drcompile.judge.estimate import estimate, rounds_of
from drcompile.judge.verdict import fails
from drcompile.models.measurements import BenchmarkSamples, Sample
from drcompile.worker.collect.decorator import WHOLE_CALL

# A sample is one run at first, then the lowest of three, then the mean of four of those.
LOWEST_OF, MEAN_OF = 3, 4
# Without collisions, the allocator and the memory layout cause a standard deviation up to this.
STEADY_STDEV = 0.001
# Many small collisions cause a standard deviation up to this. More comes from the code itself.
LARGEST_STDEV = 0.01
# A change this many standard deviations past the threshold needs no filtering.
CLEAR_SIGMAS = 10
# Runs that differ by more than this did different work, which the lowest would hide.
LARGEST_COLLISION = 0.25


def tries_needed(run: BenchmarkSamples, tries: int, threshold: float, *, flaky: bool) -> int:
    """How many runs each sample of an undecided or flaky benchmark needs. It had `tries`."""
    rounds = rounds_of(run.base.samples, run.head.samples)
    threads = any(sample.threads for sample in (*run.base.samples, *run.head.samples))
    if run.metric != WHOLE_CALL or not rounds or threads or fails(run.base) or fails(run.head):
        return tries
    observed = estimate(rounds)
    near = abs(observed.change) < math.log1p(threshold / 100) + CLEAR_SIGMAS * observed.stdev
    if not near or observed.stdev <= STEADY_STDEV:
        return tries
    if tries == 1:
        return LOWEST_OF
    return LOWEST_OF * MEAN_OF if flaky and observed.stdev <= LARGEST_STDEV else tries


def least_disturbed(runs: Sequence[Sample], tries: int) -> list[Sample]:
    """Reduce every `tries` runs to one sample."""
    samples = []
    for group in _groups(runs, tries):
        kept = [_lowest(subgroup) for subgroup in _groups(group, min(tries, LOWEST_OF))]
        mean = round(statistics.mean(sample.count for sample in kept))
        samples.append(kept[0].model_copy(update={"count": mean}))
    return samples


def _groups(runs: Sequence[Sample], size: int) -> list[Sequence[Sample]]:
    return [runs[start : start + size] for start in range(0, len(runs) - size + 1, size)]


def _lowest(runs: Sequence[Sample]) -> Sample:
    lowest = min(runs, key=lambda sample: sample.count)
    alike = all(sample.count <= lowest.count * (1 + LARGEST_COLLISION) for sample in runs)
    return lowest if alike else runs[0]
