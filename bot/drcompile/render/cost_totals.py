"""Formats how the costs other than instructions moved over the history."""

from drcompile.models.costs import Measure
from drcompile.models.history import RecordedResult
from drcompile.render import numbers
from drcompile.trend.cost_creep import Standing
from drcompile.trend.measures import followed


def added(change: float, unit: str) -> str:
    """Format a change in a cost with its sign, as in "+9.0 s"."""
    size = numbers.amount(abs(change), unit)
    return ("-" if change < 0 and size != numbers.amount(0, unit) else "+") + size


def moved(base: float, head: float, unit: str) -> str:
    """Format a cost before and after, as in "68 → 91 (+33.8%)"."""
    share = f" ({100 * (head / base - 1):+z,.1f}%)" if base else ""
    return numbers.amounts(base, head, unit) + share


def since_anchor(standing: Standing) -> str:
    """Format a measure at the anchor and now."""
    return moved(standing.total.start, standing.total.amount, standing.measure.unit)


def state(standing: Standing) -> str:
    """Say where a measure stands against its budget. Empty if it is within it, or has none."""
    if standing.creeping:
        return "creeping"
    return "over, not yet re-measured" if standing.unconfirmed else ""


def name_of(measure: Measure) -> str:
    """Name a measure with its cost, as in "peak memory (memory)", unless the two read the same."""
    same = measure.label == (measure.cost or "").replace("_", " ")
    return measure.label if same else f"{measure.label} ({measure.cost})"


def clear_rises(result: RecordedResult) -> list[str]:
    """Describe each measure that clearly rose in a record."""
    measures = followed()
    return [
        f"{name_of(measures[name])} {moved(cost.base, cost.head, measures[name].unit)}"
        for name, cost in result.costs.items()
        if cost.rose and name in measures
    ]
