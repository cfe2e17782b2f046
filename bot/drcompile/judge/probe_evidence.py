"""What the probes' numbers of Python calls say about a change in the count."""

import math

from drcompile.judge.estimate import percent
from drcompile.models.measurements import BenchmarkSamples
from drcompile.worker.collect.decorator import COMPILE_TIME


def call_changes(run: BenchmarkSamples) -> list[float]:
    """The log change in calls for each pair of probes. Empty if they are no guide to the count.

    One pair of samples cannot show its own noise. That is known only for a compile in one thread.
    """
    sides = run.base, run.head
    threads = any(each.threads for side in sides for each in (*side.probes, *side.samples))
    if run.metric != COMPILE_TIME or threads or run.base.errors or run.head.errors:
        return []
    pairs = zip(run.base.probes, run.head.probes, strict=False)
    return [math.log(max(head.calls, 1) / max(base.calls, 1)) for base, head in pairs]


def describe_calls(run: BenchmarkSamples) -> str:
    """Say why one pair of samples was enough for a large change."""
    changes = call_changes(run)
    least = percent(min(changes, key=abs))
    return (
        f"One pair of samples was enough, since head also made at least {abs(least):.1f}% "
        f"{'more' if least > 0 else 'fewer'} Python calls in each of {len(changes)} uncounted runs."
    )
