"""The likely source of a flaky row's scatter."""

import itertools
import math

from drcompile.judge.estimate import Estimate, percent
from drcompile.models.measurements import BenchmarkSamples

# Two levels: the widest gap between sorted samples spans this much of their range.
GAP = 0.7


def describe_noise(run: BenchmarkSamples, seen: Estimate) -> str:
    samples = [*run.base.samples, *run.head.samples]
    text = f"The samples have a standard deviation of {percent(seen.stdev):.2g}%."
    if threads := sorted({name for sample in samples for name in sample.threads}):
        return f"{text} Likely source: other threads ({', '.join(threads[:3])})."
    for series in (run.base, run.head):
        for kind in ("graphs", "graph_nodes", "recompiles"):
            if len({sample.work.get(kind) for sample in series.samples}) > 1:
                return f"{text} Likely source: {kind.replace('_', ' ')} vary from run to run."
    if seen.rounds_disagree:
        return "The change differs from process to process. Likely source: work that depends on the hash seed."
    for series in (run.base, run.head):
        if step := _step_between_levels(sorted(math.log(s.count) for s in series.samples)):
            return (
                f"{text} They form two clusters, {percent(step):.2g}% apart. Likely source: "
                "a cache that is sometimes hit, or a jump in the allocator's cost."
            )
    return text


def _step_between_levels(values: list[float]) -> float | None:
    if len(values) < 5:
        return None
    gaps = [high - low for low, high in itertools.pairwise(values)]
    # One sample alone is an outlier, not a level.
    widest = max(gaps[1:-1])
    return widest if widest > GAP * (values[-1] - values[0]) else None
