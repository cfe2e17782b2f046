"""Reduces the merged call tree to what a differential flame graph can show."""

from dataclasses import dataclass

from drcompile.explain.profile_diff import ProfileDiff
from drcompile.models.profile import ROOT

# The drawing library recurses, so a deeper tree would overflow its stack.
_MAX_DEPTH = 1_000


@dataclass(frozen=True)
class FlameGraph:
    """The data that the HTML report's script draws a flame graph from."""

    functions: list[tuple[str, str, int | None, bool]]
    """Name, file, line at head, and whether it was changed."""
    frames: list[tuple[int, int, int, int]]
    """Parent, function, and instructions on base and head, callees included. Parents first."""
    tick: int
    """The instructions that one sampled stack stands for."""


def flame_graph(diff: ProfileDiff, max_frames: int) -> FlameGraph:
    """Keep the `max_frames` widest frames of the call tree."""
    widths = [max(node.total.base, node.total.head) for node in diff.nodes]
    # No child is wider than its parent and the sort is stable, so each kept frame has its parent.
    widest = sorted(range(len(widths)), key=lambda index: -widths[index])[:max_frames]
    kept, depths = {ROOT: ROOT}, {ROOT: 0}
    functions: dict[int, int] = {}
    frames: list[tuple[int, int, int, int]] = []
    for index in sorted(widest):
        node = diff.nodes[index]
        if depths.get(node.parent, _MAX_DEPTH) < _MAX_DEPTH:
            kept[index], depths[index] = len(frames), depths[node.parent] + 1
            function = functions.setdefault(node.function, len(functions))
            frames.append(
                (kept[node.parent], function, round(node.total.base), round(node.total.head))
            )
    named = [diff.functions[index] for index in functions]
    return FlameGraph(
        [(f.name, f.file, f.line, f.changed) for f in named], frames, round(diff.tick)
    )
