"""Attributes the difference between two profiles to calls and functions.

Each sampled stack's cost goes to exactly one attribution, so the attributions add up to the total.
It goes to the outermost call whose call count changed. If a deeper function's call count is
unchanged, the search restarts below it, so a new wrapper is not blamed for the code it wraps. If no
call qualifies, the cost goes to the innermost function's own lines.

For example, head wraps `compile` in a new `timed`, and adds a call of `dump` to `run_pass`:

    function     calls       own instructions
    main         1 -> 1       5 ->  5
     timed       0 -> 1       0 ->  1
      compile    1 -> 1      80 -> 80
       run_pass  7 -> 7      15 -> 15
        dump     0 -> 7       0 ->  2
         format  0 -> 70      0 ->  8

`timed` is a new call, but `compile` below it is called as often as before, so `timed` gets only its
own +1. `dump` is a new call too, and nothing below it has an unchanged count, so it gets +10,
including `format`. The other functions have no change.

Sampled costs are noisy, so later passes refine them with exact call counts and traced costs.
`attributions` lists the passes in order.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from drcompile.explain.profile_diff import BaseHead, Edge, ProfileDiff
from drcompile.models.profile import ROOT

# Cost is attributed to a call if its change in count explains this share of the change below it.
_ACCOUNTS_FOR = 0.25
# An edited function is blamed for everything below it only if its cost changed by this share.
_OWNER_SHARE = 0.2
# The relative error of a cost that is worked out from traced calls.
_TRACED_ERROR = 0.35
# How much two profiles differ because of memory layout alone, as a share of the count.
_LAYOUT = 0.0017
# Crediting one function may visit every attribution, so this bounds the time that a hostile profile
# can take.
_MAX_CREDITS = 50


@dataclass(slots=True)
class Attribution:
    """A share of the change, assigned to one call or to one function's own lines."""

    function: int
    caller: int | None
    """The function that calls it more or less often. None if its own lines are what differs."""
    owner: int
    """The function to blame for this and related attributions, if none of them stands out."""
    sampled: BaseHead = field(default_factory=BaseHead)
    entries: list[int] = field(default_factory=list)
    """The call-tree nodes at which cost was attributed to this call."""
    change: float = 0
    """The best estimate so far of head minus base, in instructions."""
    expected: float = 0
    """The change that exact call counts and traced costs predict."""
    variance: float = 0
    """The variance of the sampled change."""

    @property
    def site(self) -> int:
        """The function whose source has the difference: the caller, or else the function itself."""
        return self.function if self.caller is None else self.caller


def attributions(diff: ProfileDiff) -> list[Attribution]:
    """Split the total change into attributions, leaving out those with no change."""
    results = _attribute(diff)
    _predict_changes(diff, results)
    _credit_unsampled(diff, results)
    _combine_estimates(results, diff.total)
    _net_out(results, lambda attribution: (attribution.function, attribution.caller))
    # A call that replaces another, or replaces the caller's own lines, costs only the difference.
    _net_out(results, lambda attribution: attribution.site)
    return [attribution for attribution in results if attribution.change]


def _attribute(diff: ProfileDiff) -> list[Attribution]:
    """Pass 1: walk the call tree and add the sampled cost of each node to one attribution."""
    functions, nodes = diff.functions, diff.nodes
    edges = [(nodes[node.parent].function, node.function) for node in nodes]
    changed_calls = {
        edge
        for edge, cost in diff.inclusive(edges).items()
        if _count_explains_change(diff, edge, cost)
    }
    much_changed = {
        function
        for function, cost in diff.inclusive([node.function for node in nodes]).items()
        if cost.base and cost.head and abs(cost.change) >= _OWNER_SHARE * max(cost.base, cost.head)
    }
    by_key: dict[tuple[int, int | None, int], Attribution] = {}

    def attribution_for(function: int, caller: int | None, edited: int | None) -> Attribution:
        nearest = function if caller is None else caller
        key = function, caller, edited if edited is not None and edited in much_changed else nearest
        if key not in by_key:
            by_key[key] = Attribution(*key)
        return by_key[key]

    call_by_node: list[Attribution | None] = []
    edited: list[int | None] = []
    for index, (node, edge) in enumerate(zip(nodes, edges, strict=True)):
        function = functions[node.function]
        call, above = (
            (None, None) if index == ROOT else (call_by_node[node.parent], edited[node.parent])
        )
        if function.calls.head and not function.calls.change:
            call = None
        elif call is None and edge in changed_calls:
            call = attribution_for(node.function, edge[0], above)
            call.entries.append(index)
        call_by_node.append(call)
        edited.append(node.function if function.changed else above)
        (call or attribution_for(node.function, None, edited[-1])).sampled.add(node.own)

    # A function too short to be sampled gets an empty attribution, which pass 3 may fill.
    with_own_lines = {
        attribution.function for attribution in by_key.values() if attribution.caller is None
    }
    attributed = {(attribution.caller, attribution.function) for attribution in by_key.values()}
    for (caller, callee), call_count in diff.calls.items():
        if caller in with_own_lines and call_count.change and functions[callee].calls.change:
            if (caller, callee) not in attributed:
                attribution_for(callee, caller, None)
        elif caller in with_own_lines and callee not in with_own_lines:
            attribution_for(callee, None, None)
    return list(by_key.values())


def _count_explains_change(diff: ProfileDiff, edge: Edge, cost: BaseHead) -> bool:
    """Whether the change in a call's count accounts for the change in the cost below it."""
    call_count = diff.calls.get(edge)
    if call_count is None or not call_count.change:
        return False
    if diff.functions[edge[0]].changed and call_count.change * cost.change > 0:
        return True
    # One more call in a thousand does not explain why all of them cost double.
    share = abs(call_count.change) / max(call_count.base, call_count.head)
    return share * max(cost.base, cost.head) >= _ACCOUNTS_FOR * abs(cost.change)


def _predict_changes(diff: ProfileDiff, results: list[Attribution]) -> None:
    """Pass 2: set each attribution's sampled change, its variance, and the change it should have.

    That prediction comes from exact call counts and traced costs.
    """
    traced = sum(function.traced.both for function in diff.functions)
    traced_scale = min(diff.total.both / traced, 1) if traced else 0
    sampled_by_call: dict[tuple[int, int | None], float] = defaultdict(float)
    for attribution in results:
        sampled_by_call[attribution.function, attribution.caller] += attribution.sampled.both
    for attribution in results:
        function, size = diff.functions[attribution.function], attribution.sampled.both
        calls, own = function.calls, function.traced
        # One function may have attributions under several owners.
        total = sampled_by_call[attribution.function, attribution.caller]
        share = size / total if total else 1
        if attribution.caller is not None:
            call_count = diff.calls[attribution.caller, attribution.function]
            least = traced_scale * share * own.both / max(calls.both, 1)
            added = _unexplained_by_calls(call_count, diff.functions[attribution.caller].calls)
            attribution.expected = added * max(size / call_count.both, least)
        elif calls.base and calls.head:
            attribution.expected = traced_scale * share * _unexplained_by_calls(own, calls)
        attribution.change = attribution.sampled.change
        attribution.variance = diff.tick * size * max(1 - size / diff.total.both, 0)


def _unexplained_by_calls(amount: BaseHead, calls: BaseHead) -> float:
    """Return the change in a function's `amount` that its change in calls does not account for."""
    if not calls.base or not calls.head:
        return amount.change
    usual = amount.base / calls.base
    excess = (amount.head / calls.head - usual) * min(calls.base, calls.head)
    # Allow the added calls to cost up to twice as much as the others.
    return math.copysign(max(abs(excess) - 2 * usual * abs(calls.change), 0), excess)


def _credit_unsampled(diff: ProfileDiff, results: list[Attribution]) -> None:
    """Pass 3: move cost from callers to the functions that sampling missed.

    Python handles a signal only at calls and loops, so straight-line code is sampled as its caller.
    """
    own: dict[int, list[Attribution]] = defaultdict(list)
    callers: dict[int, list[int]] = defaultdict(list)
    for attribution in results:
        if attribution.caller is None:
            own[attribution.function].append(attribution)
    for caller, callee in diff.calls:
        if caller != callee:
            callers[callee].append(caller)
    undersampled = [
        attribution
        for attribution in results
        if abs(attribution.expected) > diff.total.head / 1000
        and attribution.change / attribution.expected < 0.5
    ]
    undersampled.sort(key=lambda attribution: -abs(attribution.expected))
    for attribution in undersampled[:_MAX_CREDITS]:
        above = (
            callers[attribution.function] if attribution.caller is None else [attribution.caller]
        )
        holders = [holder for caller in above for holder in own[caller]]
        surplus = sum(holder.change - holder.expected for holder in holders)
        if surplus * attribution.expected <= 0:
            continue
        share = min(2 * abs((attribution.expected - attribution.change) / surplus), 1)
        attribution.change += share * surplus
        for holder in holders:
            holder.change -= share * (holder.change - holder.expected)
            attribution.variance += share * holder.variance


def _combine_estimates(results: list[Attribution], total: BaseHead) -> None:
    """Pass 4: average the sampled and the expected change, weighted by their precision.

    Samples are unbiased but noisy, and traced costs are precise but biased, so the result stays
    close to the samples.
    """
    guesses, variances = [], []
    for attribution in results:
        sampled, expected, variance = attribution.change, attribution.expected, attribution.variance
        weight = variance / (variance + (_TRACED_ERROR * expected) ** 2) if variance else 0
        guesses.append(_bounded(attribution, sampled + weight * (expected - sampled)))
        variances.append(variance * (1 - weight))
    # The total is known precisely, so the remainder goes to the least certain attributions.
    missed = (total.change - sum(guesses)) / (sum(variances) + (_LAYOUT * total.base) ** 2)
    for attribution, guess, variance in zip(results, guesses, variances, strict=True):
        attribution.change = _bounded(attribution, guess + missed * variance)


def _bounded(attribution: Attribution, guess: float) -> float:
    """Clamp a guess to within two standard deviations of the sampled change."""
    room = 2 * math.sqrt(attribution.variance)
    return max(attribution.change - room, min(attribution.change + room, guess))


def _net_out(results: list[Attribution], key: Callable[[Attribution], Hashable]) -> None:
    """Pass 5: cancel increases against decreases among the attributions with the same key."""
    groups: dict[Hashable, list[Attribution]] = defaultdict(list)
    for attribution in results:
        groups[key(attribution)].append(attribution)
    for group in groups.values():
        balance = sum(attribution.change for attribution in group)
        gross = sum(attribution.change for attribution in group if attribution.change * balance > 0)
        for attribution in group:
            attribution.change *= balance / gross if attribution.change * balance > 0 else 0
