"""Keeping chance collisions in CPython's type cache out of a plain benchmark's verdict.

In a small hot loop, one collision can add several percent. It strikes one process in ten or so,
and only ever adds, so the lowest of a few runs is the code's own cost.
"""

import math
from collections.abc import Sequence

from drcompile.formats.measurements import Run, Sample
from drcompile.judge.estimate import estimate, rounds_of
from drcompile.judge.row import fails
from drcompile.worker.declaration import WHOLE_CALL

TRIES = 3
# A standard deviation above this is more than the allocator and the layout otherwise cause.
STEADY = 0.001
# A change this many standard deviations past the threshold is clear whatever the noise.
FAR = 10
# Runs that differ by more than this did different work, which the lowest would hide.
LARGEST_COLLISION = 0.25


def needs_more_tries(run: Run, threshold: float) -> bool:
    """Whether an undecided row should start again, with each sample the lowest of `TRIES` runs."""
    rounds = rounds_of(run.base.samples, run.head.samples)
    threads = any(sample.threads for sample in (*run.base.samples, *run.head.samples))
    if run.metric != WHOLE_CALL or not rounds or threads or fails(run.base) or fails(run.head):
        return False
    seen = estimate(rounds)
    near = abs(seen.change) < math.log1p(threshold / 100) + FAR * seen.scatter
    return near and seen.scatter > STEADY


def least_disturbed(runs: Sequence[Sample], tries: int) -> list[Sample]:
    """One sample from each `tries` runs."""
    samples = []
    for start in range(0, len(runs) - tries + 1, tries):
        group = runs[start : start + tries]
        lowest = min(group, key=lambda sample: sample.count)
        alike = all(sample.count <= lowest.count * (1 + LARGEST_COLLISION) for sample in group)
        samples.append(lowest if alike else group[0])
    return samples
