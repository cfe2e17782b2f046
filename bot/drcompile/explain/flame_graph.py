"""The two call trees cut down to what a differential flame graph can show."""

from dataclasses import dataclass

from drcompile.explain.profile_diff import ProfileDiff
from drcompile.models.profile import ROOT

# The drawing library recurses.
_DEEPEST = 1_000


@dataclass(frozen=True)
class FlameGraph:
    functions: list[tuple[str, str, int | None, bool]]
    """Name, file, line at head, and whether it was changed."""
    frames: list[tuple[int, int, int, int]]
    """Parent, function, and instructions on base and head, callees included. Parents first."""
    tick: int


def flame_graph(pair: ProfileDiff, most: int) -> FlameGraph:
    """The widest `most` frames."""
    widths = [max(node.total.base, node.total.head) for node in pair.nodes]
    # No child is wider than its parent and the sort is stable, so each kept frame has its parent.
    widest = sorted(range(len(widths)), key=lambda at: -widths[at])[:most]
    kept, depths = {ROOT: ROOT}, {ROOT: 0}
    functions: dict[int, int] = {}
    frames: list[tuple[int, int, int, int]] = []
    for at in sorted(widest):
        node = pair.nodes[at]
        if depths.get(node.parent, _DEEPEST) < _DEEPEST:
            kept[at], depths[at] = len(frames), depths[node.parent] + 1
            function = functions.setdefault(node.function, len(functions))
            frames.append(
                (kept[node.parent], function, round(node.total.base), round(node.total.head))
            )
    named = [pair.functions[at] for at in functions]
    return FlameGraph(
        [(f.name, f.file, f.line, f.changed) for f in named], frames, round(pair.tick)
    )
