"""Telling a step far under the threshold from noise, which the gate has no need to do."""

import math

from drcompile.judge.estimate import Estimate, estimate, percent, rounds_of, t_critical
from drcompile.judge.verdict import fails
from drcompile.models.history import RecordedResult
from drcompile.models.measurements import BenchmarkSamples

# A harmless edit can move the count by a tenth of a percent, however many samples are taken.
SMALLEST_PERCENT = 0.25
# The share of its own margin that a change must reach, to be measured again.
SUSPECT = 0.6
# The threshold for that, under which the gate's rule takes the samples that a small step needs.
CLOSE_PERCENT = 0.3
# The chance that noise passes for a step, at each look.
FALSE_STEPS = 0.001


def needs_confirmation(step: RecordedResult) -> bool:
    """Whether it may be a step, and still lacks the samples or, for a rise, the profile."""
    change = step.change_percent or 0
    if step.clear:
        return change > 0 and step.verdict == "unchanged" and step.cause is None
    return abs(change) > max(SMALLEST_PERCENT, SUSPECT * step.margin)


def clear_change(run: BenchmarkSamples) -> float:
    """The change in percent if it is not noise, else 0."""
    seen = _seen(run)
    return percent(seen.change) if seen and _clear(seen) else 0.0


def _seen(run: BenchmarkSamples) -> Estimate | None:
    rounds = rounds_of(run.base.samples, run.head.samples)
    return estimate(rounds) if rounds and not fails(run.base) and not fails(run.head) else None


def _clear(seen: Estimate) -> bool:
    # The first round is what earned the others, so they must bear it out alone.
    fresh = [math.copysign(1, seen.change) * change for change in seen.by_round[1:]]
    return (
        bool(fresh)
        and percent(min(abs(seen.change), sum(fresh) / len(fresh))) > SMALLEST_PERCENT
        and abs(seen.change) > t_critical(FALSE_STEPS, seen.dof) * seen.error
    )
