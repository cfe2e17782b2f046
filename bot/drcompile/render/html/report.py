"""The report as one HTML file, which loads nothing from anywhere."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from drcompile.explain.flame_graph import flame_graph
from drcompile.explain.profile_diff import diff_profiles
from drcompile.models.measurements import Measurements
from drcompile.models.report import Report
from drcompile.render import numbers
from drcompile.render.context import RenderContext, place_of
from drcompile.render.html.templates import D3, asset, script_json, template
from drcompile.render.markdown import causes, details
from drcompile.render.markdown.comment import headline

# Frames in one flame graph and in all of them. A frame takes about 25 bytes.
_FRAMES_EACH, _FRAMES_IN_ALL = 12_000, 200_000
_SCRIPTS = (D3, "vendor/d3-flame-graph-5.0.0.min.js", "theme.js", "page.js")
_LICENCES = {"D3": "d3-LICENSE.txt", "d3-flame-graph": "d3-flame-graph-LICENSE.txt"}


def page(report: Report, parts: Sequence[Measurements], context: RenderContext) -> str:
    markdown = MarkdownIt("commonmark", {"html": False}).disable("image")

    def prose(paragraphs: Iterable[str | None]) -> Markup:
        return Markup(markdown.render("\n\n".join(filter(None, paragraphs))))

    scripts = [asset(name) for name in _SCRIPTS]
    return template("page.html.jinja").render(
        report=report,
        context=context,
        headline=Markup(markdown.renderInline(headline(report, context))),
        prose=prose,
        place_of=place_of,
        causes=causes,
        evidence=details,
        figures=numbers,
        style=Markup(asset("look.css") + asset("page.css")),
        scripts=[Markup(script) for script in scripts],
        allowed=" ".join(map(_digest, scripts)),
        licences={name: asset(f"vendor/{file}") for name, file in _LICENCES.items()},
        **_graphs(report, parts),
    )


def _graphs(report: Report, parts: Sequence[Measurements]) -> dict[str, Any]:
    runs = {run.name: (run, part.changed_lines) for part in parts for run in part.runs}
    profiled = sum(run.head.profile is not None for run, _ in runs.values())
    most = max(min(_FRAMES_EACH, _FRAMES_IN_ALL // max(profiled, 1)), 1)
    rows = []
    for row in report.rows:
        pair = diff_profiles(row, *runs[row.name]) if row.name in runs else None
        rows.append(
            {
                "base": row.base_samples,
                "head": row.head_samples,
                "threshold": row.threshold_percent,
                "causes": [(cause.function, cause.file) for cause in row.causes],
                "flames": vars(flame_graph(pair, most)) if pair else None,
            }
        )
    return {"data": script_json(rows), "has_flames": [row["flames"] is not None for row in rows]}


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
