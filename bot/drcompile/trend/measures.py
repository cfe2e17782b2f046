"""The measures that history and bisect follow: those in `MEASURES`, and the compile statistics."""

from typing import get_args

from drcompile.config import Rules
from drcompile.judge.costs import limits
from drcompile.models.costs import MEASURES, Cost, Measure
from drcompile.models.measurements import CompileStat
from drcompile.models.report import Row

# Each of these costs is its own measure, and any rise in it warns.
_COMPILE_STATS = {
    cost: Measure(cost, cost.replace("_", " "), cost)
    for cost in get_args(Cost)
    if cost in get_args(CompileStat)
}


def followed() -> dict[str, Measure]:
    """Return every measure that belongs to a cost, by name."""
    return _COMPILE_STATS | {name: measure for name, measure in MEASURES.items() if measure.cost}


def is_measure(name: str) -> bool:
    """Whether a key of `Row.costs` names a measure. The others repeat one under its cost's name."""
    return name in MEASURES or name in _COMPILE_STATS


def risen(row: Row) -> list[str]:
    """Return the measures that clearly rose."""
    stats = [name for name in _COMPILE_STATS if name in row.warnings]
    return [*stats, *(rise.measure for rise in row.rises)]


def floor_of(name: str, rules: Rules) -> float:
    """Return the amount that a rise must exceed, however small the measure was."""
    return limits(rules, name)[1] if name in MEASURES else 0.0


def least_warning(name: str, base: float, rules: Rules) -> float:
    """Return the amount that a rise from `base` must exceed to warn."""
    threshold, floor = limits(rules, name) if name in MEASURES else (0.0, 0.0)
    return max(floor, threshold * base)
