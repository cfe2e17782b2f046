"""From the places where the sides part to a few causes, best first."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from drcompile.explain.attribution import Attribution, attributions
from drcompile.explain.profile_diff import BaseHead, Edge, ProfileDiff
from drcompile.models.profile import ROOT
from drcompile.models.report import Cause, CauseKind

MOST = 10
# A cause is at least this share of the change, and this share of the whole count: a layout alone
# moves a count by about as much.
_OF_CHANGE, _OF_COUNT = 0.04, 0.001
# One function is named, rather than the function it is called under, if it holds this much.
_STANDS_OUT = 0.7
# A decorator's wrapper is passed over if the function inside it holds this much.
_WRAPPED = 0.9
# Each layer may visit the whole tree, so a profile must not be able to make many.
_MOST_WRAPPERS = 10


def causes(pair: ProfileDiff) -> list[Cause]:
    """Those that go the way of the change come first, then any that work against it."""
    change = pair.total.change
    least = max(_OF_CHANGE * abs(change), _OF_COUNT * pair.total.base)
    everywhere = attributions(pair)
    found: list[Cause] = []
    edges = pair.inclusive([(pair.nodes[n.parent].function, n.function) for n in pair.nodes])
    # What works against the change is listed only if it is large: it is not what was asked.
    way = 1 if change >= 0 else -1
    for sign, floor in ((way, least), (-way, 2.5 * least)):
        waiting = [each for each in everywhere if sign * each.change > 0]
        while waiting and len(found) < MOST:
            function, group = _heaviest(waiting, lambda each: each.function)
            owner, owned = _heaviest(waiting, lambda each: each.owner)
            if _size(group) < _STANDS_OUT * _size(owned) and owner != ROOT:
                function, group = owner, owned
            if _size(group) < floor:
                break
            found.append(_cause(pair, function, group, edges))
            taken = set(map(id, group))
            waiting = [each for each in waiting if id(each) not in taken]
    return sorted(found, key=lambda c: (c.instructions * change < 0, -abs(c.instructions)))


def _size(group: Sequence[Attribution]) -> float:
    return abs(sum(each.change for each in group))


def _heaviest(
    waiting: Sequence[Attribution], key: Callable[[Attribution], int]
) -> tuple[int, list[Attribution]]:
    groups: dict[int, list[Attribution]] = defaultdict(list)
    for each in waiting:
        groups[key(each)].append(each)
    return max(groups.items(), key=lambda item: _size(item[1]))


def _cause(
    pair: ProfileDiff, function: int, group: Sequence[Attribution], edges: dict[Edge, BaseHead]
) -> Cause:
    change = sum(each.change for each in group)
    by_caller: dict[int, float] = defaultdict(float)
    for each in group:
        if each.function == function and each.caller is not None:
            by_caller[each.caller] += each.change / change
    counted = sum(by_caller.values()) > 0.5
    if counted:
        calls, least = BaseHead(), max(by_caller.values()) / 20
        for source, share in by_caller.items():
            if share >= least:
                calls.add(pair.calls[source, function])
    else:
        calls = pair.functions[function].calls
        by_caller = {
            a: cost.change / change for (a, b), cost in edges.items() if b == function != a
        }
    caller = max(by_caller, key=by_caller.__getitem__, default=ROOT)
    call_line = pair.call_lines.get((caller, function))
    if counted:
        function = _unwrapped(pair, function, caller, [at for e in group for at in e.entries])
    named, above = pair.functions[function], pair.functions[caller]
    cause = Cause(
        function=named.name,
        file=named.file,
        instructions=round(change),
        line=named.line,
        kind=_kind(calls, change, counted),
        base_calls=round(calls.base),
        head_calls=round(calls.head),
        changed=named.changed,
    )
    if caller == ROOT:
        return cause
    return cause.model_copy(
        update={
            "caller": above.name,
            "caller_file": above.file,
            "caller_line": call_line or above.line,
            "caller_changed": above.changed,
        }
    )


def _kind(calls: BaseHead, change: float, counted: bool) -> CauseKind:
    if not counted or calls.change * change <= 0:
        return "dearer_calls" if change > 0 else "cheaper_calls"
    if change > 0:
        return "more_calls" if calls.base else "new_call"
    return "fewer_calls" if calls.head else "gone"


def _unwrapped(pair: ProfileDiff, function: int, caller: int, entries: list[int]) -> int:
    """A decorator's `wrapper` says nothing: name the function that the caller's source names."""
    for _ in range(_MOST_WRAPPERS):
        wrapper = pair.functions[function]
        if ".<locals>." not in wrapper.name or wrapper.changed:
            break
        # A closure of the caller's own is no wrapper.
        if wrapper.name.startswith(f"{pair.functions[caller].name}."):
            break
        inside: dict[int, list[int]] = defaultdict(list)
        for child in (child for at in entries for child in pair.nodes[at].children):
            inside[pair.nodes[child].function].append(child)
        held = {each: _change_under(pair, nodes) for each, nodes in inside.items()}
        inner = max(held, key=held.__getitem__, default=None)
        if inner is None or held[inner] < _WRAPPED * _change_under(pair, entries):
            break
        function, entries = inner, inside[inner]
    return function


def _change_under(pair: ProfileDiff, nodes: Sequence[int]) -> float:
    return abs(sum(pair.nodes[at].total.change for at in nodes))
