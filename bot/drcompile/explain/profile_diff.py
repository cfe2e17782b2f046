"""Merges two profiles: functions are matched by name, and the two call trees become one."""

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
"""A caller and its callee, as indices into `ProfileDiff.functions`."""
Key = TypeVar("Key", bound=Hashable)

# The sides may run in different environments, so this prefix is ignored when matching files.
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python3\.\d+t?)/")


@dataclass(slots=True)
class BaseHead:
    """One quantity on both sides."""

    base: float = 0
    head: float = 0

    @property
    def change(self) -> float:
        return self.head - self.base

    @property
    def both(self) -> float:
        return self.base + self.head

    def add(self, other: "BaseHead") -> None:
        self.base += other.base
        self.head += other.head


@dataclass(slots=True)
class FunctionDiff:
    """One function, with its calls and traced cost on both sides."""

    name: str
    file: str
    line: int | None = None
    """Its first changed line at head, or else its first line."""
    changed: bool = False
    calls: BaseHead = field(default_factory=BaseHead)
    traced: BaseHead = field(default_factory=BaseHead)


@dataclass(slots=True)
class Node:
    """One stack in the merged call tree. `total` includes its callees, and `own` does not."""

    parent: int
    function: int
    own: BaseHead = field(default_factory=BaseHead)
    total: BaseHead = field(default_factory=BaseHead)
    children: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class ProfileDiff:
    """The profiles of base and head, merged."""

    functions: list[FunctionDiff]
    nodes: list[Node]
    """The call tree. Parents come before their children."""
    calls: dict[Edge, BaseHead]
    call_lines: dict[Edge, int]
    """The line of each call, at head."""
    tick: float
    """The instructions that one sampled stack stands for."""

    @property
    def total(self) -> BaseHead:
        return self.nodes[ROOT].total

    def inclusive(self, keys: Sequence[Key]) -> dict[Key, BaseHead]:
        """Sum the cost with callees by key, given a key for each node. Recursion counts once."""
        costs: dict[Key, BaseHead] = defaultdict(BaseHead)
        depth: Counter[Key] = Counter()
        stack = [(ROOT, 1)]
        while stack:
            index, step = stack.pop()
            depth[keys[index]] += step
            if step > 0:
                if depth[keys[index]] == 1:
                    costs[keys[index]].add(self.nodes[index].total)
                stack += [(index, -1), *((child, 1) for child in self.nodes[index].children)]
        return costs


def diff_profiles(
    row: Row, benchmark: BenchmarkSamples, changed_lines: ChangedLines
) -> ProfileDiff | None:
    """Merge a benchmark's two profiles, scaled to the row's counts. None if either is missing."""
    base, head = benchmark.base.profile, benchmark.head.profile
    if not (base and head and row.base_count and row.head_count):
        return None
    functions, indices = _match(base, head, changed_lines)
    nodes = [Node(ROOT, ROOT)]
    node_by_key: dict[tuple[int, int], int] = {}
    calls: dict[Edge, BaseHead] = defaultdict(BaseHead)
    for side, profile, count in (("base", base, row.base_count), ("head", head, row.head_count)):
        # A profile is one sample, with its own layout noise. The row's mean is the better total.
        scale, merged_function, merged = count / profile.total, indices[side], [ROOT]
        nodes[ROOT].own.add(BaseHead(**{side: profile.nodes[ROOT][2] * scale}))
        for parent, function, own in profile.nodes[1:]:
            key = merged[parent], merged_function[function]
            if key not in node_by_key:
                node_by_key[key] = len(nodes)
                nodes[key[0]].children.append(len(nodes))
                nodes.append(Node(*key))
            merged.append(node_by_key[key])
            nodes[node_by_key[key]].own.add(BaseHead(**{side: own * scale}))
        for edge, call_count in _calls(profile).items():
            calls[merged_function[edge[0]], merged_function[edge[1]]].add(
                BaseHead(**{side: call_count})
            )
    for index in reversed(range(len(nodes))):
        nodes[index].total.add(nodes[index].own)
        if index != ROOT:
            nodes[nodes[index].parent].total.add(nodes[index].total)
    at_head = indices["head"]
    lines = {
        (at_head[caller], at_head[callee]): line for caller, callee, _, line in head.edges if line
    }
    tick = max(row.base_count / max(base.ticks, 1), row.head_count / max(head.ticks, 1))
    return ProfileDiff(functions, nodes, dict(calls), lines, tick)


def _calls(profile: Profile) -> Counter[Edge]:
    """Count the calls by edge. A call with no known caller came from the counted region itself."""
    calls: Counter[Edge] = Counter()
    outside = [function.calls for function in profile.functions]
    for caller, callee, call_count, _ in profile.edges:
        calls[caller, callee] += call_count
        outside[callee] -= call_count
    calls.update(
        {(ROOT, callee): call_count for callee, call_count in enumerate(outside) if call_count > 0}
    )
    return calls


def _match(
    base: Profile, head: Profile, changed_lines: ChangedLines
) -> tuple[list[FunctionDiff], dict[str, list[int]]]:
    """Match the functions of the two sides.

    Also returns, for each side, where each of its functions is in the merged list.
    """
    before, after = (
        [(function.name, _INSTALLED.sub("", function.file)) for function in profile.functions]
        for profile in (base, head)
    )
    # A name that disappears from one file and appears in exactly one other is a moved function.
    removed, added = set(before) - set(after), set(after) - set(before)
    removed_names, added_names = (Counter(name for name, _ in keys) for keys in (removed, added))
    moved = {key[0]: key for key in added if removed_names[key[0]] == added_names[key[0]] == 1}
    before = [moved.get(key[0], key) if key in removed else key for key in before]
    before[ROOT] = after[ROOT]

    functions: list[FunctionDiff] = []
    index_by_key: dict[tuple[str, str], int] = {}
    indices: dict[str, list[int]] = {"head": [], "base": []}
    for side, profile, keys in (("head", head, after), ("base", base, before)):
        for function, key in zip(profile.functions, keys, strict=True):
            if key not in index_by_key:
                index_by_key[key] = len(functions)
                spans = function.spans if side == "head" else []
                edit = first_edit(spans, changed_lines.get(function.file, ()))
                line = edit or (spans[0][0] if spans else None)
                functions.append(FunctionDiff(function.name, function.file, line, edit is not None))
            indices[side].append(index_by_key[key])
            functions[index_by_key[key]].calls.add(BaseHead(**{side: function.calls}))
            functions[index_by_key[key]].traced.add(BaseHead(**{side: function.traced}))
    return functions, indices


def first_edit(spans: Sequence[tuple[int, int]], edits: Sequence[tuple[int, int]]) -> int | None:
    """Return the first edited line within the spans. `edits` are sorted, and may be many."""
    for first, last in spans:
        index = bisect_left(edits, first, key=lambda edit: edit[1])
        if index < len(edits) and edits[index][0] <= last:
            return max(edits[index][0], first)
    return None
