"""Arranges the compiled source as a call tree, from which a flame graph can be drawn."""

from drcompile.explain.profile_diff import BaseHead, FunctionDiff, Node, ProfileDiff
from drcompile.explain.traced_diff import COSTS, Line, TracedDiff
from drcompile.models.profile import ROOT

_SHARED = {"instructions": "(whole frames and graphs)", "guard_instructions": "(all guards)"}


def call_tree(diff: TracedDiff) -> ProfileDiff:
    """Make a tree in which each line is a function of its own."""
    functions, nodes = [FunctionDiff("all", "")], [Node(ROOT, ROOT)]
    indexes: dict[Line | str, int] = {}
    children: dict[tuple[int, int], int] = {}

    def add(path: tuple[Line | str, ...], cost: BaseHead) -> None:
        node = ROOT
        nodes[ROOT].total.add(cost)
        for line in path:
            if line not in indexes:
                indexes[line] = len(functions)
                functions.append(_as_function(line))
            key = node, indexes[line]
            if key not in children:
                children[key] = len(nodes)
                nodes.append(Node(*key))
            node = children[key]
            nodes[node].total.add(cost)

    for stack, amounts in diff.stacks.items():
        for quantity in COSTS:
            if amounts[quantity].both:
                add(stack or (_SHARED[quantity],), amounts[quantity])
    return ProfileDiff(functions, nodes, {}, {}, diff.tick)


def frame_name(function: str, source: str) -> str:
    """The name of a line's frame."""
    return f"{source[:80]} (in {function})" if source else function


def _as_function(line: Line | str) -> FunctionDiff:
    if isinstance(line, str):
        return FunctionDiff(line, "")
    name = frame_name(line.statement.function, line.statement.text)
    return FunctionDiff(name, line.statement.file, line.number, line.edited)
