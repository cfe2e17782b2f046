"""The dashboard's files. They load only each other, and by tags that also work from file://."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from drcompile.config import Settings
from drcompile.models.history import LandedCommit
from drcompile.render import numbers
from drcompile.render.context import RenderContext, place_of
from drcompile.render.html.dashboard import overview
from drcompile.render.html.dashboard.links import plot_path
from drcompile.render.html.dashboard.overrides import override_log
from drcompile.render.html.dashboard.timeline import Timeline, trend_steps
from drcompile.render.html.templates import D3, asset, script_json, template
from drcompile.text import counted, one_line, some
from drcompile.trend.chain import Trend, TrendRecord

FOLDERS = ("assets", "plots")
_CHANGES_NAMED = 5


def signature(path: str) -> str:
    """A file's first line, by which later runs know it. A copy by another name is the user's."""
    words = f"drcompile history site wrote {path}, and will write over it."
    return f"<!-- {words} -->\n" if path.endswith(".html") else f"/* {words} */\n"


def dashboard(trend: Trend, settings: Settings, url: str | None) -> dict[str, Callable[[], str]]:
    """How to make each file, so that only one is in memory. Assets come before their pages."""
    assets = {
        "assets/dashboard.css": asset("look.css") + asset("dashboard/style.css"),
        "assets/dashboard.js": asset("theme.js") + asset("dashboard/filter.js"),
        "assets/plot.js": asset("dashboard/drawing.js") + asset("dashboard/plot.js"),
        "assets/d3.js": f"/*\n{asset('vendor/d3-LICENSE.txt')}*/\n{asset(D3)}",
        "assets/records.js": f"const RECORDS = {script_json([*_records(trend.entries)])};\n",
    }
    rows = overview.overview_rows(trend, settings)
    shared = {
        "trend": trend,
        "url": url,
        "context": RenderContext(repo_url=url),
        # Pages lets a browser keep a file for minutes, and a new plot needs the new records.
        "assets": {
            path.removeprefix("assets/"): f"{path}?{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            for path, text in assets.items()
        },
        "plots": {row.name: plot_path(row.name) for row in rows},
        "day": _day,
        "numbers": numbers,
        "counted": counted,
        "some": some,
        "line": one_line,
        "named": _named,
        "place_of": place_of,
    }

    def page(name: str, **values: object) -> str:
        return template(f"dashboard/{name}.html.jinja").render(shared | values)

    def plot(row: overview.OverviewRow) -> str:
        steps = sorted(trend_steps(trend, row.name), key=lambda step: -step.point.step_percent)
        data = script_json(Timeline(trend, row.name).numbers(row.budget) | {"url": url})
        return page("plot", row=row, steps=steps, data=data)

    def signed(path: str, make: Callable[[], str]) -> str:
        return signature(path) + make()

    makers: dict[str, Callable[[], str]] = {
        **{path: partial(str, text) for path, text in assets.items()},
        **{plot_path(row.name): partial(plot, row) for row in rows},
        "overrides.html": lambda: page("overrides", log=override_log(trend)),
        "index.html": partial(page, "index", rows=rows, overview=overview),
    }
    return {path: partial(signed, path, make) for path, make in makers.items()}


def _records(entries: Sequence[TrendRecord]) -> Iterator[tuple[object, ...]]:
    """What is the same for every plot. Hosted runners vary, so most may have a new environment."""
    for at, entry in enumerate(entries):
        commits = entry.at.position - entries[at - 1].at.position if at else len(entry.changes)
        pull = next((each.pull for each in entry.changes if each.commit == entry.at.commit), None)
        subject, moved = one_line(entry.subject, 120), one_line("; ".join(entry.moved))
        yield entry.at.commit[:12], _day(entry.at.date), subject, pull, commits, moved


def _named(changes: list[LandedCommit]) -> list[LandedCommit]:
    """Those with an override, and then the newest."""
    return sorted(changes, key=lambda change: change.override is not None)[::-1][:_CHANGES_NAMED]


def _day(date: datetime) -> str:
    return date.astimezone(UTC).date().isoformat()
