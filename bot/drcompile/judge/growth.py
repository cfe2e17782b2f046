"""Finding the functions whose cost head makes grow faster than the benchmark's size.

Each side gives every function's own instructions at three sizes, each twice the last. A linear
cost then adds twice as much in the second step as in the first, and a quadratic one four times.
"""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from drcompile.judge.estimate import estimate, percent, rounds_of
from drcompile.judge.probe_evidence import call_changes
from drcompile.models.costs import MAX_EVIDENCE, Evidence, Part, Place
from drcompile.models.measurements import BenchmarkSamples

TIMES = 10
"""The estimate is for this many times the benchmark's size."""
LARGER = 4
"""Growth is confirmed at this many times the benchmark's size."""
# In percent. A quadratic cost of this size is 3% at ten times the size, which is the threshold.
_SUSPECT_COUNT, _SUSPECT_CALLS = 0.3, 0.15
# Between linear (2) and quadratic (4), and above what sorting gives (under 2.5).
_STEP_RATIO = 3
# A step that is a smaller share of the function's own cost, or of the whole count, is noise.
_OWN_NOISE, _WHOLE_NOISE = 0.02, 0.001

Series = tuple[float, float, float]


@dataclass(frozen=True)
class Growth:
    """Instructions at ten times the size. Head's leave out any change that is linear."""

    base: float
    head: float
    evidence: list[Evidence]


def sizes_for(size: int) -> tuple[int, int, int]:
    """The sizes at which a benchmark of this size is run."""
    smallest = max(size // 4, 1)
    return smallest, 2 * smallest, 4 * smallest


def may_grow(run: BenchmarkSamples) -> bool:
    """Whether a benchmark has a size, and rose by enough that growth could be the cause."""
    rounds = rounds_of(run.base.samples, run.head.samples)
    if not run.size or not rounds or run.base.errors or run.head.errors:
        return False
    observed, calls = estimate(rounds), call_changes(run)
    clear = observed.change - observed.margin > 0 and percent(observed.change) > _SUSPECT_CALLS
    more_calls = bool(calls) and percent(min(calls)) > _SUSPECT_CALLS
    return percent(observed.change) > _SUSPECT_COUNT or clear or more_calls


def estimate_growth(
    run: BenchmarkSamples, base: Sequence[Sequence[Part]], head: Sequence[Sequence[Part]]
) -> Growth:
    """Compare the sides, given each one's functions at each of `sizes_for`."""
    assert run.size
    size = run.size / sizes_for(run.size)[0]  # In multiples of the smallest.
    before, after = _series(base), _series(head)
    total = _sum(before.values())
    count, new_count = _mean_counts(run)
    # The profile hook makes Python code cost more than it does in a count.
    shrink = min(count / max(_linear(total, size), 1), 1)
    own = sum(_curve(each) for each in before.values() if _is_curved(each, each, total))
    at_base = shrink * (
        _linear(total, TIMES * size) + own * (TIMES * size - 2) * (TIMES * size - 4)
    )

    curves = _new_curves(before, after, total)
    traced = sum(curves.values()) * size**2
    if traced <= 0:
        return Growth(max(at_base, 0), max(at_base, 0), [])
    # The hook does not slow native code, so the measured change says where between the two it is.
    share = min(max((new_count - count) / traced, shrink), 1) * (TIMES * size) ** 2
    places: dict[object, Place] = {part.key: part.place for part in head[-1]}
    largest = sorted(curves.keys() & places.keys(), key=lambda key: -curves[key])[:MAX_EVIDENCE]
    evidence = [
        Evidence(**dict(places[key]), base=0, head=share * curves[key])
        for key in largest
        if curves[key] > max(curves[largest[0]] / 5, 0)
    ]
    return Growth(max(at_base, 0), max(at_base, 0) + share * sum(curves.values()), evidence)


def confirm_growth(run: BenchmarkSamples, larger_change: float) -> float:
    """Estimate head's new quadratic cost at ten times the size, from its change at `LARGER` times.

    These counts have no profile hook, under which `text += line` and the like turn quadratic.
    """
    count, new_count = _mean_counts(run)
    quadratic = (larger_change - LARGER * (new_count - count)) / (LARGER**2 - LARGER)
    return max(quadratic, 0) * TIMES**2


def _mean_counts(run: BenchmarkSamples) -> list[float]:
    return [statistics.fmean(x.count for x in side.samples) for side in (run.base, run.head)]


def _new_curves(
    before: Mapping[object, Series], after: Mapping[object, Series], total: Series
) -> dict[object, float]:
    """The quadratic term that head adds to a function, or takes away if the work has moved."""
    curves = {}
    for key in before.keys() | after.keys():
        old, new = before.get(key, (0, 0, 0)), after.get(key, (0, 0, 0))
        for sign, low, high in ((1, old, new), (-1, new, old)):
            added = high[0] - low[0], high[1] - low[1], high[2] - low[2]
            # A larger graph makes a pass that was already quadratic cost more, and that is no news.
            if _is_curved(added, high, total) and _curve(high) > 2 * _curve(low):
                curves[key] = sign * _curve(added)
    return curves


def _is_curved(series: Series, own: Series, total: Series) -> bool:
    first, second = series[1] - series[0], series[2] - series[1]
    noise = min(_OWN_NOISE * own[2], _WHOLE_NOISE * total[2])
    # Work that appears only at the largest size is a step, and says nothing about larger ones.
    return second > noise and first > noise / 10 and second >= _STEP_RATIO * first


def _curve(series: Series) -> float:
    """The quadratic term of the parabola through the costs at sizes 1, 2 and 4."""
    return (series[2] - 3 * series[1] + 2 * series[0]) / 6


def _linear(series: Series, size: float) -> float:
    """The cost at this size, on the line through the costs at sizes 2 and 4."""
    return series[2] + (series[2] - series[1]) / 2 * (size - 4)


def _series(by_size: Sequence[Sequence[Part]]) -> dict[object, Series]:
    costs: dict[object, list[float]] = {}
    for index, parts in enumerate(by_size):
        for part in parts:
            costs.setdefault(part.key, [0, 0, 0])[index] += part.amount
    return {key: (each[0], each[1], each[2]) for key, each in costs.items()}


def _sum(series: Iterable[Series]) -> Series:
    small, medium, large = map(sum, zip((0.0, 0.0, 0.0), *series, strict=True))
    return small, medium, large
