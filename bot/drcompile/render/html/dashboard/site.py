"""Renders the dashboard's files.

They load only each other, with tags that also work from file://.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from drcompile.config import Settings
from drcompile.models.history import LandedCommit
from drcompile.render import cost_totals, numbers
from drcompile.render.context import RenderContext, location
from drcompile.render.html.dashboard import costs, overview
from drcompile.render.html.dashboard.links import plot_path
from drcompile.render.html.dashboard.overrides import override_log, revert_log
from drcompile.render.html.dashboard.timeline import Timeline, trend_steps
from drcompile.render.html.templates import D3, asset, script_json, template
from drcompile.text import counted, one_line, some
from drcompile.trend.chain import Trend, TrendRecord

FOLDERS = ("assets", "plots")
_SCRIPTS = ("theme.js", "page_state.js", "dashboard/filter.js", "dashboard/sort.js")
_CHANGES_NAMED, _COST_STEPS = 5, 100


def signature(path: str) -> str:
    """Return the first line of a generated file, by which a later run recognises it.

    It includes the path, so a copy under another name counts as the user's own file.
    """
    words = f"drcompile history site wrote {path}, and will write over it."
    return f"<!-- {words} -->\n" if path.endswith(".html") else f"/* {words} */\n"


def dashboard(trend: Trend, settings: Settings, url: str | None) -> dict[str, Callable[[], str]]:
    """Return a function that renders each file, by path, so that only one page is in memory at a
    time.

    Assets come before the pages that use them.
    """
    assets = {
        "assets/dashboard.css": asset("look.css") + asset("dashboard/style.css"),
        "assets/dashboard.js": "".join(map(asset, _SCRIPTS)),
        "assets/plot.js": asset("dashboard/drawing.js") + asset("dashboard/plot.js"),
        "assets/d3.js": f"/*\n{asset('vendor/d3-LICENSE.txt')}*/\n{asset(D3)}",
        "assets/records.js": f"const RECORDS = {script_json([*_records(trend.entries)])};\n",
    }
    rows = overview.overview_rows(trend, settings)
    shared = {
        "trend": trend,
        "url": url,
        "context": RenderContext(repo_url=url),
        # The hash defeats the browser cache, because a new plot needs the new records.
        "assets": {
            path.removeprefix("assets/"): f"{path}?{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            for path, text in assets.items()
        },
        "plots": {row.name: plot_path(row.name) for row in rows},
        "day": _day,
        "numbers": numbers,
        "totals": cost_totals,
        "counted": counted,
        "some": some,
        "line": one_line,
        "named": _named,
        "location": location,
    }

    def page(name: str, **values: object) -> str:
        return template(f"dashboard/{name}.html.jinja").render(shared | values)

    def plot(row: overview.OverviewRow) -> str:
        steps = sorted(trend_steps(trend, row.name), key=lambda step: -step.point.step_percent)
        data = script_json(Timeline(trend, row.name).numbers(row.budget) | {"url": url})
        return page(
            "plot",
            row=row,
            steps=steps,
            data=data,
            cost_rows=costs.cost_rows(trend, row.name, settings.rules(row.name)),
            cost_steps=costs.cost_steps(trend, row.name),
            cost_plot=costs,
            most_cost_steps=_COST_STEPS,
        )

    def signed(path: str, make: Callable[[], str]) -> str:
        return signature(path) + make()

    makers: dict[str, Callable[[], str]] = {
        **{path: partial(str, text) for path, text in assets.items()},
        **{plot_path(row.name): partial(plot, row) for row in rows},
        "overrides.html": lambda: page(
            "overrides", log=override_log(trend), reverts=revert_log(trend)
        ),
        "index.html": partial(page, "index", rows=rows, overview=overview),
    }
    return {path: partial(signed, path, make) for path, make in makers.items()}


def _records(entries: Sequence[TrendRecord]) -> Iterator[tuple[object, ...]]:
    """Yield the data that all plots share.

    Platform changes are in it because hosted runners vary, so most records may have one.
    """
    for index, entry in enumerate(entries):
        commits = (
            entry.at.position - entries[index - 1].at.position if index else len(entry.changes)
        )
        pull = next(
            (change.pull for change in entry.changes if change.commit == entry.at.commit), None
        )
        subject, moved = one_line(entry.subject, 120), one_line("; ".join(entry.moved))
        yield entry.at.commit[:12], _day(entry.at.date), subject, pull, commits, moved


def _named(changes: list[LandedCommit]) -> list[LandedCommit]:
    """Choose a few commits to name: overridden ones first, then the newest."""
    return sorted(changes, key=lambda change: change.override is not None)[::-1][:_CHANGES_NAMED]


def _day(date: datetime) -> str:
    return date.astimezone(UTC).date().isoformat()
