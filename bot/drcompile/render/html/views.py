"""The views of one row in the HTML report: each is a table of causes and a flame graph."""

from collections.abc import Sequence
from dataclasses import dataclass

from drcompile.explain.flame_graph import flame_graph
from drcompile.explain.profile_diff import ChangedLines, ProfileDiff, diff_profiles
from drcompile.explain.ranking import causes
from drcompile.explain.traced_causes import traced_causes
from drcompile.explain.traced_diff import diff_traced
from drcompile.explain.traced_graph import call_tree, frame_name
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Cause, Row

_WHY_FIGURES_DIFFER = (
    "The graph shows the sampled stacks as they are, with every call of a function and all of its "
    "callees. A cause's figure is corrected by exact call counts, counts only the calls concerned, "
    "and leaves out what another cause holds, so that causes add up."
)
_WHY_LINES_DIFFER = (
    "The graph shows what was sampled in a cause's first line. The cause's figure has all of its "
    "lines, and their share of the work on whole frames, graphs and all guards."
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
        frames = [(_frame_of(cause), cause.file, cause.instructions) for cause in self.causes]
        return {"causes": frames, "flames": self.flames}


def views_of(
    row: Row, profiled: tuple[BenchmarkSamples, ChangedLines] | None, max_frames: int
) -> list[View]:
    """List a row's views, first the one that gave its causes. A graph has at most `max_frames`."""
    diff = diff_profiles(row, *profiled) if profiled else None
    if not (profiled and diff):
        return [View("Causes", "", row.causes, None)] if row.causes else []
    flames = _flames(diff, profiled[0], max_frames)
    if not (traced := diff_traced(row, *profiled)):
        return [View("Causes", "Differential flame graph", row.causes, flames)]
    in_source = bool(row.causes and row.causes[0].lines)
    running = View(
        "Causes in the code that runs",
        "Flame graph of the code that runs",
        causes(diff) if in_source else row.causes,
        flames,
    )
    compiled = View(
        "Causes in the compiled source",
        "Flame graph of the compiled source",
        row.causes if in_source else traced_causes(traced, row.work),
        vars(flame_graph(call_tree(traced), max_frames)),
        _WHY_LINES_DIFFER,
    )
    return [compiled, running] if in_source else [running, compiled]


def _flames(diff: ProfileDiff, benchmark: BenchmarkSamples, max_frames: int) -> dict[str, object]:
    graph, head = flame_graph(diff, max_frames), benchmark.head.profile
    spans = {(each.name, each.file): each.spans for each in (head.functions if head else ())}
    return vars(graph) | {"spans": [spans.get(function[:2], []) for function in graph.functions]}


def _frame_of(cause: Cause) -> str:
    """The name of the frame that shows a cause."""
    return frame_name(cause.function, cause.lines[0].source) if cause.lines else cause.function
