"""Guesses the source of a flaky benchmark's noise."""

import itertools
import math

from drcompile.judge.estimate import Estimate, percent
from drcompile.models.measurements import BenchmarkSamples

# Samples form two clusters if the widest gap between them spans this share of their range.
CLUSTER_GAP = 0.7


def describe_noise(benchmark: BenchmarkSamples, measured: Estimate) -> str:
    """Say how noisy the samples are, and name the likely source if they suggest one."""
    samples = [*benchmark.base.samples, *benchmark.head.samples]
    text = f"The samples have a standard deviation of {percent(measured.stdev):.2g}%."
    if threads := sorted({name for sample in samples for name in sample.threads}):
        return f"{text} Likely source: other threads ({', '.join(threads[:3])})."
    for side in (benchmark.base, benchmark.head):
        for kind in ("graphs", "graph_nodes", "recompiles"):
            if len({sample.work.get(kind) for sample in side.samples}) > 1:
                return f"{text} Likely source: {kind.replace('_', ' ')} vary from run to run."
    if measured.rounds_disagree:
        return (
            "The change differs from process to process. "
            "Likely source: work that depends on the hash seed."
        )
    for side in (benchmark.base, benchmark.head):
        if gap := _gap_between_clusters(sorted(math.log(sample.count) for sample in side.samples)):
            return (
                f"{text} They form two clusters, {percent(gap):.2g}% apart. Likely source: "
                "a cache that is sometimes hit, or a jump in the allocator's cost."
            )
    return text


def _gap_between_clusters(values: list[float]) -> float | None:
    if len(values) < 5:
        return None
    gaps = [high - low for low, high in itertools.pairwise(values)]
    # The outermost gaps are left out: a single sample is an outlier, not a cluster.
    widest = max(gaps[1:-1])
    return widest if widest > CLUSTER_GAP * (values[-1] - values[0]) else None
