"""Charges a change to lines of the compiled source. docs/internals/attribution.md says how."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from drcompile.explain.profile_diff import BaseHead
from drcompile.explain.ranking import MAX_CAUSES, floors
from drcompile.explain.traced_diff import (
    Amounts,
    FunctionKey,
    Line,
    Stack,
    TracedDiff,
    cost_of,
    no_amounts,
    own_lines,
)
from drcompile.models.report import Cause, CauseLine, CompileStatChange, NewFrames, TracedCall
from drcompile.models.source_profile import Quantity

MAX_LINES, MAX_CALLS = 5, 3
# Work that belongs to no one line, and what a line's share of it goes by.
SHARED: Mapping[Quantity, Quantity] = {"instructions": "nodes", "guard_instructions": "guards"}
_EXACT: tuple[Quantity, ...] = ("steps", "nodes", "guards")
# A line whose exact counts are unchanged is a cause only beyond this many standard deviations.
_SIGNIFICANT = 4
# A line's share of shared work is at most this many times what its nodes or guards usually cost.
_MOST_SHARED = 4
# A line is listed if it has this share of its function's change.
_MIN_SHARE_OF_FUNCTION = 0.1


@dataclass
class Charge:
    """All that is charged to one line."""

    amounts: Amounts = field(default_factory=no_amounts)
    calls: dict[Line, BaseHead] = field(default_factory=lambda: defaultdict(BaseHead))
    """The calls that it makes itself, by the callee's first statement."""
    callers: dict[Line, float] = field(default_factory=lambda: defaultdict(float))
    """The sampled change by the line that calls its function."""
    change: float = 0
    starts: NewFrames | None = None

    @property
    def differs(self) -> bool:
        return any(self.amounts[quantity].change for quantity in _EXACT)


def traced_causes(diff: TracedDiff, work: Sequence[CompileStatChange]) -> list[Cause]:
    """Return the project's functions that cause the change, then any large ones that offset it."""
    charges = charge_lines(diff, lambda stack: _responsible(stack, diff.calls))
    for line, charge in charges.items():
        cost = cost_of(charge.amounts)
        significant = abs(cost.change) > _SIGNIFICANT * math.sqrt(diff.tick * cost.both)
        charge.change = cost.change if charge.differs or line.edited or significant else 0
    if not _charge_new_frames(diff, charges, work):
        _share_out(diff, charges.values())
    by_function: dict[FunctionKey, dict[Line, Charge]] = defaultdict(dict)
    for line, charge in charges.items():
        by_function[line.function][line] = charge
    causes = [_cause(diff, lines) for lines in by_function.values()]
    direction = 1 if diff.total.change >= 0 else -1
    least, least_offset = floors(diff.total)
    listed = [c for c in causes if not -least_offset < direction * c.instructions < least]
    listed.sort(key=lambda cause: (direction * cause.instructions < 0, -abs(cause.instructions)))
    return listed[:MAX_CAUSES]


def charge_lines(diff: TracedDiff, choose: Callable[[Stack], int]) -> dict[Line, Charge]:
    """Add up the amounts by line. `choose` gives the position in a stack of the line to charge."""
    charges: dict[Line, Charge] = defaultdict(Charge)
    for stack, amounts in diff.stacks.items():
        if not (lines := own_lines(stack)):
            continue
        index = choose(lines)
        for quantity, amount in amounts.items():
            charges[lines[index]].amounts[quantity].add(amount)
        if index:
            charges[lines[index]].callers[lines[index - 1]] += cost_of(amounts).change
        if len(stack) > 1 and amounts["calls"].both:
            charges[stack[-2]].calls[stack[-1]].add(amounts["calls"])
    return charges


def _responsible(stack: Stack, calls: Mapping[FunctionKey, BaseHead]) -> int:
    """Choose the line of a stack that answers for it, in the same way on both sides.

    A function that is traced as often as before starts a new part of the stack, since its callers
    did not add it. The innermost part with an edited line wins, and in it the outermost such line.
    """
    traced = [calls.get(line.function, BaseHead()) for line in stack]
    starts = [0, *(index for index in range(1, len(stack)) if not traced[index].change)]
    parts = [range(*ends) for ends in zip(starts, [*starts[1:], len(stack)], strict=True)]
    # A function that only one side traces is its caller's doing, if the caller was edited.
    old = [bool(count.base) == bool(count.head) for count in traced]
    for marked in (
        [line.edited and is_old for line, is_old in zip(stack, old, strict=True)],
        [line.edited and index >= starts[-1] for index, line in enumerate(stack)],
        [line.one_sided and is_old for line, is_old in zip(stack, old, strict=True)],
    ):
        for index in (index for part in reversed(parts) for index in part):
            if marked[index]:
                return index
    return starts[-1]


def _charge_new_frames(
    diff: TracedDiff, charges: Mapping[Line, Charge], work: Sequence[CompileStatChange]
) -> bool:
    """Charge the first new graph break or recompile for all that it makes Dynamo trace again.

    Returns False if there is none.
    """
    lines = {line for stack in diff.stacks for line in own_lines(stack) if line.number}
    for site in (site for change in work for site in change.sites):
        if site.kind == "repeat_compiles":
            continue
        for line in lines:
            if line.statement.file == site.file and line.holds(site.line or 0):
                for other, charge in charges.items():
                    charge.change = charge.change if other.edited or other.one_sided else 0
                charge = charges[line]
                charge.change += diff.total.change - sum(each.change for each in charges.values())
                charge.starts = site.kind
                return True
    return False


def _share_out(diff: TracedDiff, charges: Iterable[Charge]) -> None:
    """Share the change in work on whole graphs and all guards among the lines that add to it."""
    shared, charges = diff.stacks.get((), no_amounts()), list(charges)
    for cost, unit in SHARED.items():
        total = BaseHead()
        for charge in charges:
            total.add(charge.amounts[unit])
        if total.change * shared[cost].change > 0:
            usual = shared[cost].both / total.both
            each = min(shared[cost].change / total.change, _MOST_SHARED * usual)
            for charge in charges:
                charge.change += each * charge.amounts[unit].change


def _cause(diff: TracedDiff, charges: Mapping[Line, Charge]) -> Cause:
    """Describe the lines of one function as one cause."""
    change = sum(charge.change for charge in charges.values())
    sign = 1 if change >= 0 else -1
    ranked = sorted(charges, key=lambda line: -sign * charges[line].change)
    # Lines that replace others cost only the difference.
    gross = sum(charge.change for charge in charges.values() if sign * charge.change > 0)
    scale = change / gross if gross else 0
    large = [
        x for x in ranked[1:] if sign * charges[x].change > _MIN_SHARE_OF_FUNCTION * abs(gross)
    ]
    main, callers = ranked[0], charges[ranked[0]].callers
    caller = max(callers, key=lambda line: sign * callers[line], default=None)
    calls = diff.calls.get(main.function, BaseHead())
    return Cause(
        function=main.statement.function,
        file=main.statement.file,
        instructions=round(change),
        line=main.number or min((line.number for line in charges if line.number), default=None),
        kind="dearer_calls" if sign > 0 else "cheaper_calls",
        base_calls=round(calls.base),
        head_calls=round(calls.head),
        changed=any(line.edited for line in charges),
        caller=caller and caller.statement.function,
        caller_file=caller and caller.statement.file,
        caller_line=caller and caller.number,
        caller_changed=bool(caller and caller.edited),
        lines=[_line(line, charges[line], scale) for line in [main, *large][:MAX_LINES]],
    )


def _line(line: Line, charge: Charge, scale: float) -> CauseLine:
    calls: dict[tuple[str, str | None], BaseHead] = defaultdict(BaseHead)
    for callee, count in charge.calls.items():
        calls[callee.statement.function, callee.statement.dependency].add(count)
    differing = sorted(calls.items(), key=lambda item: -item[1].change * charge.change)
    return CauseLine(
        line=line.number,
        source=line.statement.text[:200],
        instructions=round(charge.change * scale),
        calls=[
            TracedCall(function=name, dependency=package, base=round(n.base), head=round(n.head))
            for (name, package), n in differing[:MAX_CALLS]
            if n.change * charge.change > 0
        ],
        steps=round(charge.amounts["steps"].change),
        nodes=round(charge.amounts["nodes"].change),
        guards=round(charge.amounts["guards"].change),
        starts=charge.starts,
    )
