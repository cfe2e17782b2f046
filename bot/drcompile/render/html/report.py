"""The HTML report: one self-contained file."""

import base64
import hashlib
from collections.abc import Iterable, Sequence

from markdown_it import MarkdownIt
from markupsafe import Markup

from drcompile.models.costs import MEASURES
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render import numbers
from drcompile.render.context import RenderContext, location
from drcompile.render.html.templates import D3, asset, script_json, template
from drcompile.render.html.views import views_of
from drcompile.render.markdown import causes, details, reach
from drcompile.render.markdown.headline import headline
from drcompile.render.markdown.traced_lines import what_it_does

# The most frames in one flame graph, and in all of them. A frame takes about 25 bytes.
_FRAMES_EACH, _FRAMES_IN_ALL = 12_000, 200_000
_SCRIPTS = (
    D3,
    "vendor/d3-flame-graph-5.0.0.min.js",
    "theme.js",
    "page_state.js",
    "amounts.js",
    "samples.js",
    "flame_tree.js",
    "flame_graph.js",
    "page.js",
)
_LICENCES = {"D3": "d3-LICENSE.txt", "d3-flame-graph": "d3-flame-graph-LICENSE.txt"}


def page(report: Report, shards: Sequence[Measurements], context: RenderContext) -> str:
    """Render the report, with flame graphs from the profiles in the shard results."""
    markdown = MarkdownIt("commonmark", {"html": False}).disable("image")

    def prose(paragraphs: Iterable[str | None]) -> Markup:
        return Markup(markdown.render("\n\n".join(filter(None, paragraphs))))

    scripts = [asset(name) for name in _SCRIPTS]
    return template("page.html.jinja").render(
        report=report,
        context=context,
        headline=Markup(markdown.renderInline(headline(report, context))),
        prose=prose,
        location=location,
        causes=causes,
        what_it_does=what_it_does,
        details=details,
        reach=reach,
        numbers=numbers,
        measures=MEASURES,
        style=Markup(asset("look.css") + asset("page.css")),
        scripts=[Markup(script) for script in scripts],
        allowed=" ".join(map(_digest, scripts)),
        licences={name: asset(f"vendor/{file}") for name, file in _LICENCES.items()},
        **_graphs(report, shards),
    )


def _graphs(report: Report, shards: Sequence[Measurements]) -> dict[str, object]:
    """Return the template values that the page's script draws its plots from."""
    benchmarks = {
        benchmark.name: (benchmark, shard.changed_lines)
        for shard in shards
        for benchmark in shard.runs
    }
    heads = [benchmark.head for benchmark, _ in benchmarks.values()]
    graphs = sum(bool(head.profile) + bool(head.traced) for head in heads)
    max_frames = max(min(_FRAMES_EACH, _FRAMES_IN_ALL // max(graphs, 1)), 1)
    views = [views_of(row, benchmarks.get(row.name), max_frames) for row in report.rows]
    rows = [
        {
            "base": row.base_samples,
            "head": row.head_samples,
            "threshold": row.threshold_percent,
            "views": [view.data() for view in row_views],
        }
        for row, row_views in zip(report.rows, views, strict=True)
    ]
    return {"data": script_json(rows), "views": views}


def _digest(script: str) -> str:
    """Hash a script for the Content-Security-Policy, which allows no other scripts."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
