"""Where the two sides part. Every sampled stack is charged to one place, so the places add up.

Going down a stack, the first call that is made more or less often takes the charge. A function
that is called equally often on both sides lifts it again: none of its calls are the added ones,
however they were reached. What no call takes is the innermost function's own.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from drcompile.explain.profile_diff import BaseHead, Edge, ProfileDiff
from drcompile.models.profile import ROOT

# A call takes the charge if its count accounts for this share of the change under it.
_ACCOUNTS_FOR = 0.25
# An edited function answers for all below it only if its cost moved by this share of itself.
_TIGHT = 0.2
# How far a figure worked out from traced calls may be off, as a share of itself.
_TRACED_ERROR = 0.35
# How far two profiles differ by their layouts alone, as a share of the count.
_LAYOUT = 0.0017
# Each claim may visit every other place, so a profile must not be able to make many.
_MOST_CLAIMS = 50


@dataclass(slots=True)
class Attribution:
    function: int
    caller: int | None
    """Who calls it more or less often. None if its own lines are what differs."""
    owner: int
    """The function that answers for this together with others, if no one of them stands out."""
    sampled: BaseHead = field(default_factory=BaseHead)
    entries: list[int] = field(default_factory=list)
    """The nodes at which the call took the charge."""
    change: float = 0
    expected: float = 0
    """The change that the exact counts of calls, and the traced costs, suggest."""
    variance: float = 0


def attributions(pair: ProfileDiff) -> list[Attribution]:
    found = _attribute(pair)
    _expect(pair, found)
    _credit_unsampled(pair, found)
    _combine_estimates(found, pair.total)
    _offset(found, lambda each: (each.function, each.caller))
    # A call that takes the place of another, or of the caller's own lines, costs the balance.
    _offset(found, lambda each: each.function if each.caller is None else each.caller)
    return [each for each in found if each.change]


def _attribute(pair: ProfileDiff) -> list[Attribution]:
    functions, nodes = pair.functions, pair.nodes
    edges = [(nodes[node.parent].function, node.function) for node in nodes]
    parting = {edge for edge, cost in pair.inclusive(edges).items() if _parts(pair, edge, cost)}
    tight = {
        function
        for function, cost in pair.inclusive([node.function for node in nodes]).items()
        if cost.base and cost.head and abs(cost.change) >= _TIGHT * max(cost.base, cost.head)
    }
    found: dict[tuple[int, int | None, int], Attribution] = {}

    def at(function: int, caller: int | None, edited: int | None) -> Attribution:
        nearest = function if caller is None else caller
        key = function, caller, edited if edited is not None and edited in tight else nearest
        if key not in found:
            found[key] = Attribution(*key)
        return found[key]

    charged: list[Attribution | None] = []
    edited: list[int | None] = []
    for place, (node, edge) in enumerate(zip(nodes, edges, strict=True)):
        function = functions[node.function]
        call, above = (None, None) if place == ROOT else (charged[node.parent], edited[node.parent])
        if function.calls.head and not function.calls.change:
            call = None
        elif call is None and edge in parting:
            call = at(node.function, edge[0], above)
            call.entries.append(place)
        charged.append(call)
        edited.append(node.function if function.changed else above)
        (call or at(node.function, None, edited[-1])).sampled.add(node.own)

    # Functions too short ever to be sampled may still have a claim on what their callers hold.
    own = {each.function for each in found.values() if each.caller is None}
    seen = {(each.caller, each.function) for each in found.values()}
    for (caller, callee), made in pair.calls.items():
        if caller in own and made.change and functions[callee].calls.change:
            if (caller, callee) not in seen:
                at(callee, caller, None)
        elif caller in own and callee not in own:
            at(callee, None, None)
    return list(found.values())


def _parts(pair: ProfileDiff, edge: Edge, cost: BaseHead) -> bool:
    made = pair.calls.get(edge)
    if made is None or not made.change:
        return False
    if pair.functions[edge[0]].changed and made.change * cost.change > 0:
        return True
    # One more call in a thousand does not explain why all of them cost double.
    share = abs(made.change) / max(made.base, made.head)
    return share * max(cost.base, cost.head) >= _ACCOUNTS_FOR * abs(cost.change)


def _expect(pair: ProfileDiff, found: list[Attribution]) -> None:
    whole = pair.total.base + pair.total.head
    traced = sum(each.traced.base + each.traced.head for each in pair.functions)
    untraced = min(whole / traced, 1) if traced else 0
    together: dict[tuple[int, int | None], float] = defaultdict(float)
    for each in found:
        together[each.function, each.caller] += each.sampled.base + each.sampled.head
    for each in found:
        function, size = pair.functions[each.function], each.sampled.base + each.sampled.head
        calls, own = function.calls, function.traced
        # One function may part under several owners.
        share = size / total if (total := together[each.function, each.caller]) else 1
        if each.caller is not None:
            made = pair.calls[each.caller, each.function]
            least = untraced * share * (own.base + own.head) / max(calls.base + calls.head, 1)
            added = _beyond(made, pair.functions[each.caller].calls)
            each.expected = added * max(size / (made.base + made.head), least)
        elif calls.base and calls.head:
            each.expected = untraced * share * _beyond(own, calls)
        each.change = each.sampled.change
        each.variance = pair.tick * size * max(1 - size / whole, 0)


def _beyond(amount: BaseHead, calls: BaseHead) -> float:
    """The change in what a function does that more or fewer calls of it cannot account for."""
    if not calls.base or not calls.head:
        return amount.change
    usual = amount.base / calls.base
    excess = (amount.head / calls.head - usual) * min(calls.base, calls.head)
    # The added calls need not be like the others.
    return math.copysign(max(abs(excess) - 2 * usual * abs(calls.change), 0), excess)


def _credit_unsampled(pair: ProfileDiff, found: list[Attribution]) -> None:
    """Python takes a signal only at calls and loops, so straight-line code lands on its caller."""
    own: dict[int, list[Attribution]] = defaultdict(list)
    callers: dict[int, list[int]] = defaultdict(list)
    for each in found:
        if each.caller is None:
            own[each.function].append(each)
    for caller, callee in pair.calls:
        if caller != callee:
            callers[callee].append(caller)
    short = [
        each
        for each in found
        if abs(each.expected) > pair.total.head / 1000 and each.change / each.expected < 0.5
    ]
    for each in sorted(short, key=lambda each: -abs(each.expected))[:_MOST_CLAIMS]:
        above = callers[each.function] if each.caller is None else [each.caller]
        holders = [holder for caller in above for holder in own[caller]]
        surplus = sum(holder.change - holder.expected for holder in holders)
        if surplus * each.expected <= 0:
            continue
        share = min(2 * abs((each.expected - each.change) / surplus), 1)
        each.change += share * surplus
        for holder in holders:
            holder.change -= share * (holder.change - holder.expected)
            each.variance += share * holder.variance


def _combine_estimates(found: list[Attribution], total: BaseHead) -> None:
    """Samples are unbiased but noisy, and traced figures the reverse. Samples set the bounds."""
    guesses, doubts = [], []
    for each in found:
        error = (_TRACED_ERROR * each.expected) ** 2
        trust = each.variance / (each.variance + error) if each.variance else 0
        guesses.append(_bounded(each, each.change + trust * (each.expected - each.change)))
        doubts.append(each.variance * (1 - trust))
    # The total is known well, so what the guesses miss of it goes to those in most doubt.
    missed = (total.change - sum(guesses)) / (sum(doubts) + (_LAYOUT * total.base) ** 2)
    for each, guess, doubt in zip(found, guesses, doubts, strict=True):
        each.change = _bounded(each, guess + missed * doubt)


def _bounded(each: Attribution, guess: float) -> float:
    room = 2 * math.sqrt(each.variance)
    return max(each.change - room, min(each.change + room, guess))


def _offset(found: list[Attribution], key: Callable[[Attribution], Hashable]) -> None:
    """Set the rises against the falls that have the same key."""
    groups: dict[Hashable, list[Attribution]] = defaultdict(list)
    for each in found:
        groups[key(each)].append(each)
    for group in groups.values():
        balance = sum(each.change for each in group)
        gross = sum(each.change for each in group if each.change * balance > 0)
        for each in group:
            each.change *= balance / gross if each.change * balance > 0 else 0
