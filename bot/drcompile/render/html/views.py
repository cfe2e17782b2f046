"""The views of one row in the HTML report: each is a table of causes and a flame graph."""

from collections.abc import Sequence
from dataclasses import dataclass

from drcompile.explain.flame_graph import flame_graph
from drcompile.explain.profile_diff import ChangedLines, diff_profiles
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Cause, Row

_WHY_FIGURES_DIFFER = (
    "The graph shows the sampled stacks as they are, with every call of a function and all of its "
    "callees. A cause's figure is corrected by exact call counts, counts only the calls concerned, "
    "and leaves out what another cause holds, so that causes add up."
)


@dataclass(frozen=True)
class View:
    """One profile of a row."""

    causes_title: str
    graph_title: str
    causes: Sequence[Cause]
    flames: dict[str, object] | None
    """The fields of a `FlameGraph`, and optionally `spans`: the lines of each of its functions."""
    why_figures_differ: str = _WHY_FIGURES_DIFFER
    """Shown if the table and the graph give one function different figures."""

    def data(self) -> dict[str, object]:
        """Return what the page's script draws the view from."""
        causes = [(cause.function, cause.file, cause.instructions) for cause in self.causes]
        return {"causes": causes, "flames": self.flames}


def views_of(
    row: Row, profiled: tuple[BenchmarkSamples, ChangedLines] | None, max_frames: int
) -> list[View]:
    """List a row's views, with at most `max_frames` frames in each graph."""
    flames = _flames(row, *profiled, max_frames) if profiled else None
    if not (row.causes or flames):
        return []
    return [View("Causes", "Differential flame graph", row.causes, flames)]


def _flames(
    row: Row, benchmark: BenchmarkSamples, changed_lines: ChangedLines, max_frames: int
) -> dict[str, object] | None:
    diff, head = diff_profiles(row, benchmark, changed_lines), benchmark.head.profile
    if not (diff and head):
        return None
    graph = flame_graph(diff, max_frames)
    spans = {(function.name, function.file): function.spans for function in head.functions}
    return vars(graph) | {"spans": [spans.get(function[:2], []) for function in graph.functions]}
