"""Tells a change far below the threshold from noise. The history needs that; the gate does not."""

import math

from drcompile.judge.estimate import Estimate, estimate, percent, rounds_of, t_critical
from drcompile.judge.verdict import fails
from drcompile.models.history import RecordedResult
from drcompile.models.measurements import BenchmarkSamples

# A harmless edit can move the count by a tenth of a percent, however many samples are taken.
SMALLEST_PERCENT = 0.25
# A change is measured again if it reaches this share of its own margin.
RETRY_SHARE = 0.6
# The threshold for that second measurement. It is low, so that the gate's rule takes enough samples
# for a small change.
CLOSE_PERCENT = 0.3
# The chance, in each test, that noise is taken for a significant change.
FALSE_POSITIVE_RATE = 0.001


def needs_confirmation(result: RecordedResult) -> bool:
    """Whether to measure again: a possible change needs more samples, or an increase a profile."""
    change = result.change_percent or 0
    if result.clear:
        return change > 0 and result.verdict == "unchanged" and result.cause is None
    return abs(change) > max(SMALLEST_PERCENT, RETRY_SHARE * result.margin)


def clear_change(benchmark: BenchmarkSamples) -> float:
    """Return the change in percent if it is significant, and 0 otherwise."""
    measured = _estimate_of(benchmark)
    return percent(measured.change) if measured and _is_significant(measured) else 0.0


def _estimate_of(benchmark: BenchmarkSamples) -> Estimate | None:
    rounds = rounds_of(benchmark.base.samples, benchmark.head.samples)
    return (
        estimate(rounds)
        if rounds and not fails(benchmark.base) and not fails(benchmark.head)
        else None
    )


def _is_significant(measured: Estimate) -> bool:
    # The later rounds were taken because the first looked high, so they must confirm it alone.
    later_rounds = [math.copysign(1, measured.change) * change for change in measured.by_round[1:]]
    return (
        bool(later_rounds)
        and percent(min(abs(measured.change), sum(later_rounds) / len(later_rounds)))
        > SMALLEST_PERCENT
        and abs(measured.change) > t_critical(FALSE_POSITIVE_RATE, measured.dof) * measured.error
    )
