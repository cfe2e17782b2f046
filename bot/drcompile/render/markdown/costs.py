"""The lines about a cost that rose: by how much, and where."""

from collections.abc import Sequence

from drcompile.models.costs import MEASURES, Cost, CostRise, Evidence
from drcompile.render import numbers
from drcompile.render.context import RenderContext, location
from drcompile.render.markdown.syntax import code, escape_keeping_code


def cost_lines(rises: Sequence[CostRise], head: str | None, context: RenderContext) -> list[str]:
    """Write a list item for each cost, with its evidence below it."""
    by_cost: dict[Cost, list[CostRise]] = {}
    for rise in rises:
        by_cost.setdefault(rise.cost, []).append(rise)
    lines = []
    for cost, measures in by_cost.items():
        lines.append(f"- {code(cost)}: {', '.join(map(_amounts, measures))}.")
        # The measures of one cost mostly point at the same places.
        shown = next((rise for rise in measures if rise.evidence), measures[0])
        lines += [f"  - {_evidence(each, shown, head, context)}" for each in shown.evidence]
    return lines


def _amounts(rise: CostRise) -> str:
    return f"{MEASURES[rise.measure].label} {numbers.amounts(rise.base, rise.head, rise.unit)}"


def _evidence(found: Evidence, rise: CostRise, head: str | None, context: RenderContext) -> str:
    words = [escape_keeping_code(found.name, 300)] if found.name else []
    if found.file:
        words += ["at" if words else "At", context.location_link(head, found.file, found.line)]
    text = " ".join(words)
    if found.inside:
        text += f", inside {code(location(found.inside, None))}"
    if rise.cost == "growth":
        text += f" now grows faster than the size (+{numbers.amount(found.head, rise.unit)})"
    elif (found.base, found.head) != (rise.base, rise.head):
        text += f" ({numbers.amounts(found.base, found.head, rise.unit)})"
    return f"{text}: {code(found.detail, 160)}" if found.detail else text
