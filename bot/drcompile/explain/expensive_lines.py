"""Ranks the lines of a model by what they cost to compile, on head alone."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from drcompile.explain.traced_causes import SHARED, charge_lines
from drcompile.explain.traced_diff import Line, TracedDiff, cost_of, no_amounts, own_lines
from drcompile.models.source_profile import Statement


@dataclass(frozen=True)
class ExpensiveLine:
    """A line of the project, with the cost of the dependencies that it calls."""

    statement: Statement
    instructions: float
    nodes: int
    guards: int
    inside: Statement | None
    """The function of a dependency in which it spends the most."""


def expensive_lines(diff: TracedDiff) -> list[ExpensiveLine]:
    """List the lines, most expensive first. Each has its share of the work on whole graphs."""
    charges = charge_lines(diff, lambda stack: len(stack) - 1)
    shared = diff.stacks.get((), no_amounts())
    costs = {line: cost_of(charge.amounts).head for line, charge in charges.items()}
    for cost, unit in SHARED.items():
        total = sum(charge.amounts[unit].head for charge in charges.values())
        for line, charge in charges.items():
            costs[line] += shared[cost].head * charge.amounts[unit].head / (total or 1)
    inside: dict[Line, Counter[Statement]] = defaultdict(Counter)
    for stack, amounts in diff.stacks.items():
        if (lines := own_lines(stack)) and lines != stack:
            inside[lines[-1]][stack[-1].statement] += round(cost_of(amounts).head)
    return [
        ExpensiveLine(
            line.statement,
            costs[line],
            round(charges[line].amounts["nodes"].head),
            round(charges[line].amounts["guards"].head),
            max(inside[line], key=inside[line].__getitem__, default=None),
        )
        for line in sorted(costs, key=lambda line: -costs[line])
        if costs[line]
    ]
