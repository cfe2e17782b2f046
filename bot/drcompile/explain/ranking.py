"""Groups the attributions into a few causes, largest first."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from drcompile.explain.attribution import Attribution, attributions
from drcompile.explain.profile_diff import BaseHead, Edge, ProfileDiff
from drcompile.models.profile import ROOT
from drcompile.models.report import Cause, CauseKind

MAX_CAUSES = 10
# A cause must be at least this share of the change, and this share of the whole count. Memory
# layout alone moves a count by about that much.
_MIN_SHARE_OF_CHANGE, _MIN_SHARE_OF_COUNT = 0.04, 0.001
# A function is blamed instead of its owner if it has this share of the change under the owner.
_STANDS_OUT = 0.7
# A decorator's wrapper is skipped if the function inside it has this share of its change.
_WRAPPED = 0.9
# Each wrapper may visit the whole tree, so this bounds the time that a hostile profile can take.
_MAX_WRAPPERS = 10


def causes(diff: ProfileDiff) -> list[Cause]:
    """Return the causes in the direction of the change, then any large ones that offset it."""
    change = diff.total.change
    all_attributions = attributions(diff)
    ranked: list[Cause] = []
    edges = diff.inclusive(
        [(diff.nodes[node.parent].function, node.function) for node in diff.nodes]
    )
    direction = 1 if change >= 0 else -1
    for sign, floor in zip((direction, -direction), floors(diff.total), strict=True):
        remaining = [
            attribution for attribution in all_attributions if sign * attribution.change > 0
        ]
        while remaining and len(ranked) < MAX_CAUSES:
            function, group = _heaviest(remaining, lambda attribution: attribution.function)
            owner, owned = _heaviest(remaining, lambda attribution: attribution.owner)
            if _size(group) < _STANDS_OUT * _size(owned) and owner != ROOT:
                function, group = owner, owned
            if _size(group) < floor:
                break
            ranked.append(_cause(diff, function, group, edges))
            taken = set(map(id, group))
            remaining = [attribution for attribution in remaining if id(attribution) not in taken]
    return sorted(
        ranked, key=lambda cause: (cause.instructions * change < 0, -abs(cause.instructions))
    )


def floors(total: BaseHead) -> tuple[float, float]:
    """The smallest cause that is listed, and the smallest one that offsets the change."""
    least = max(_MIN_SHARE_OF_CHANGE * abs(total.change), _MIN_SHARE_OF_COUNT * total.base)
    return least, 2.5 * least


def _size(group: Sequence[Attribution]) -> float:
    return abs(sum(attribution.change for attribution in group))


def _heaviest(
    remaining: Sequence[Attribution], key: Callable[[Attribution], int]
) -> tuple[int, list[Attribution]]:
    """Group the attributions by key, and return the group with the largest change."""
    groups: dict[int, list[Attribution]] = defaultdict(list)
    for attribution in remaining:
        groups[key(attribution)].append(attribution)
    return max(groups.items(), key=lambda item: _size(item[1]))


def _cause(
    diff: ProfileDiff, function: int, group: Sequence[Attribution], edges: dict[Edge, BaseHead]
) -> Cause:
    """Describe a group of attributions as one cause, with its call counts and main caller."""
    change = sum(attribution.change for attribution in group)
    by_caller: dict[int, float] = defaultdict(float)
    for attribution in group:
        if attribution.function == function and attribution.caller is not None:
            by_caller[attribution.caller] += attribution.change / change
    by_call_count = sum(by_caller.values()) > 0.5
    if by_call_count:
        calls, least = BaseHead(), max(by_caller.values()) / 20
        for source, share in by_caller.items():
            if share >= least:
                calls.add(diff.calls[source, function])
    else:
        calls = diff.functions[function].calls
        by_caller = {
            source: cost.change / change
            for (source, callee), cost in edges.items()
            if callee == function != source
        }
    caller = max(by_caller, key=by_caller.__getitem__, default=ROOT)
    call_line = diff.call_lines.get((caller, function))
    if by_call_count:
        function = _unwrapped(
            diff, function, caller, [node for attribution in group for node in attribution.entries]
        )
    named, above = diff.functions[function], diff.functions[caller]
    cause = Cause(
        function=named.name,
        file=named.file,
        instructions=round(change),
        line=named.line,
        kind=_kind(calls, change, by_call_count),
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


def _kind(calls: BaseHead, change: float, by_call_count: bool) -> CauseKind:
    if not by_call_count or calls.change * change <= 0:
        return "dearer_calls" if change > 0 else "cheaper_calls"
    if change > 0:
        return "more_calls" if calls.base else "new_call"
    return "fewer_calls" if calls.head else "gone"


def _unwrapped(diff: ProfileDiff, function: int, caller: int, entries: list[int]) -> int:
    """Step through decorators' wrappers to the function that the caller's source names."""
    for _ in range(_MAX_WRAPPERS):
        wrapper = diff.functions[function]
        if ".<locals>." not in wrapper.name or wrapper.changed:
            break
        # The caller's own closure is not a wrapper.
        if wrapper.name.startswith(f"{diff.functions[caller].name}."):
            break
        inside: dict[int, list[int]] = defaultdict(list)
        for child in (child for node in entries for child in diff.nodes[node].children):
            inside[diff.nodes[child].function].append(child)
        change_by_callee = {callee: _change_under(diff, nodes) for callee, nodes in inside.items()}
        inner = max(change_by_callee, key=change_by_callee.__getitem__, default=None)
        if inner is None or change_by_callee[inner] < _WRAPPED * _change_under(diff, entries):
            break
        function, entries = inner, inside[inner]
    return function


def _change_under(diff: ProfileDiff, nodes: Sequence[int]) -> float:
    return abs(sum(diff.nodes[node].total.change for node in nodes))
