"""Two profiles as one: functions matched by name, and the two call trees laid over each other."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.profile import ROOT, Profile
from drcompile.models.report import Row

ChangedLines = Mapping[str, Sequence[tuple[int, int]]]
Edge = tuple[int, int]
"""A caller and its callee, as places in `Pair.functions`."""
Key = TypeVar("Key", bound=Hashable)

# The sides may run in different environments.
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python3\.\d+t?)/")


@dataclass(slots=True)
class BaseHead:
    base: float = 0
    head: float = 0

    @property
    def change(self) -> float:
        return self.head - self.base

    def add(self, other: "BaseHead") -> None:
        self.base += other.base
        self.head += other.head


@dataclass(slots=True)
class FunctionDiff:
    name: str
    file: str
    line: int | None = None
    """At head: the first line of it that was changed, or else its first."""
    changed: bool = False
    calls: BaseHead = field(default_factory=BaseHead)
    traced: BaseHead = field(default_factory=BaseHead)


@dataclass(slots=True)
class Node:
    parent: int
    function: int
    own: BaseHead = field(default_factory=BaseHead)
    total: BaseHead = field(default_factory=BaseHead)
    children: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class ProfileDiff:
    functions: list[FunctionDiff]
    nodes: list[Node]
    """Parents come first."""
    calls: dict[Edge, BaseHead]
    call_lines: dict[Edge, int]
    """At head."""
    tick: float
    """The instructions that one sampled stack stands for."""

    @property
    def total(self) -> BaseHead:
        return self.nodes[ROOT].total

    def inclusive(self, keys: Sequence[Key]) -> dict[Key, BaseHead]:
        """The cost under each key, given one for each node. Recursion counts once."""
        found: dict[Key, BaseHead] = defaultdict(BaseHead)
        depth: Counter[Key] = Counter()
        waiting = [(ROOT, 1)]
        while waiting:
            at, step = waiting.pop()
            depth[keys[at]] += step
            if step > 0:
                if depth[keys[at]] == 1:
                    found[keys[at]].add(self.nodes[at].total)
                waiting += [(at, -1), *((child, 1) for child in self.nodes[at].children)]
        return found


def diff_profiles(
    row: Row, run: BenchmarkSamples, changed_lines: ChangedLines
) -> ProfileDiff | None:
    base, head = run.base.profile, run.head.profile
    if not (base and head and row.base_count and row.head_count):
        return None
    functions, places = _match(base, head, changed_lines)
    nodes = [Node(ROOT, ROOT)]
    known: dict[tuple[int, int], int] = {}
    calls: dict[Edge, BaseHead] = defaultdict(BaseHead)
    for side, profile, count in (("base", base, row.base_count), ("head", head, row.head_count)):
        # A profile is one sample, with a layout of its own. The row's mean is the better total.
        scale, place, merged = count / profile.total, places[side], [ROOT]
        nodes[ROOT].own.add(BaseHead(**{side: profile.nodes[ROOT][2] * scale}))
        for parent, function, own in profile.nodes[1:]:
            key = merged[parent], place[function]
            if key not in known:
                known[key] = len(nodes)
                nodes[key[0]].children.append(len(nodes))
                nodes.append(Node(*key))
            merged.append(known[key])
            nodes[known[key]].own.add(BaseHead(**{side: own * scale}))
        for edge, made in _calls(profile).items():
            calls[place[edge[0]], place[edge[1]]].add(BaseHead(**{side: made}))
    for at in reversed(range(len(nodes))):
        nodes[at].total.add(nodes[at].own)
        if at != ROOT:
            nodes[nodes[at].parent].total.add(nodes[at].total)
    at_head = places["head"]
    lines = {(at_head[a], at_head[b]): line for a, b, _, line in head.edges if line}
    tick = max(row.base_count / max(base.ticks, 1), row.head_count / max(head.ticks, 1))
    return ProfileDiff(functions, nodes, dict(calls), lines, tick)


def _calls(profile: Profile) -> Counter[Edge]:
    """A call that no function made came from the counted region itself."""
    calls: Counter[Edge] = Counter()
    outside = [function.calls for function in profile.functions]
    for caller, callee, made, _ in profile.edges:
        calls[caller, callee] += made
        outside[callee] -= made
    calls.update({(ROOT, callee): made for callee, made in enumerate(outside) if made > 0})
    return calls


def _match(
    base: Profile, head: Profile, changed_lines: ChangedLines
) -> tuple[list[FunctionDiff], dict[str, list[int]]]:
    before, after = (
        [(function.name, _INSTALLED.sub("", function.file)) for function in profile.functions]
        for profile in (base, head)
    )
    # A name that leaves one file and turns up in one other is a function that moved.
    left, came = set(before) - set(after), set(after) - set(before)
    leaving, coming = (Counter(name for name, _ in keys) for keys in (left, came))
    moved = {key[0]: key for key in came if leaving[key[0]] == coming[key[0]] == 1}
    before = [moved.get(key[0], key) if key in left else key for key in before]
    before[ROOT] = after[ROOT]

    functions: list[FunctionDiff] = []
    known: dict[tuple[str, str], int] = {}
    places: dict[str, list[int]] = {"head": [], "base": []}
    for side, profile, keys in (("head", head, after), ("base", base, before)):
        for function, key in zip(profile.functions, keys, strict=True):
            if key not in known:
                known[key] = len(functions)
                spans = function.spans if side == "head" else []
                edit = _first_edit(spans, changed_lines.get(function.file, ()))
                line = edit or (spans[0][0] if spans else None)
                functions.append(FunctionDiff(function.name, function.file, line, edit is not None))
            places[side].append(known[key])
            functions[known[key]].calls.add(BaseHead(**{side: function.calls}))
            functions[known[key]].traced.add(BaseHead(**{side: function.traced}))
    return functions, places


def _first_edit(spans: Sequence[tuple[int, int]], edits: Sequence[tuple[int, int]]) -> int | None:
    """`edits` are in the file's order, and there may be any number of them."""
    for first, last in spans:
        at = bisect_left(edits, first, key=lambda edit: edit[1])
        if at < len(edits) and edits[at][0] <= last:
            return max(edits[at][0], first)
    return None
