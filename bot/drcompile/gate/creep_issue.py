"""Decides what the creep issue should say, and whether it should be open."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from drcompile.config import Settings
from drcompile.gate.state import comment_data
from drcompile.models.history_summary import Summary
from drcompile.render.context import RenderContext
from drcompile.render.markdown import history
from drcompile.trend.cost_creep import creeping_costs
from drcompile.trend.creep import creeping, silent

KEY = "creep"
_MAX_ALERTS, _MAX_LEVEL = 1000, 10**8
_ALERT = re.compile(r"([0-9a-f]{8})=([0-9]{1,9})")

Alerts = Mapping[str, int]
"""The level of each problem, by key. For creep, it is the number of budgets used up."""


@dataclass(frozen=True)
class Issue:
    """A creep issue, as it is on GitHub or as it should be."""

    number: int | None
    """None for one that is still to be opened."""
    title: str
    body: str
    open: bool = True


@dataclass(frozen=True)
class IssueContent:
    """What the issue should say now."""

    title: str
    text: str
    alerts: Alerts


def issue_content(
    summary: Summary, settings: Settings, now: datetime, context: RenderContext
) -> IssueContent:
    """Describe the benchmarks that are over their creep budget or have stopped gating."""
    over_budget, not_gating = creeping(summary, settings), silent(summary, now)
    alerts = {
        _key("creep", name, trend.anchor.commit): max(
            int((trend.checked_percent or 0) // settings.rules(name).creep_budget),
            int(trend.creep_percent // settings.rules(name).creep_budget),
        )
        for name, trend in over_budget.items()
    }
    over_in_costs = creeping_costs(summary, settings)
    for name, costs in over_in_costs.items():
        for cost in costs:
            key = _key("cost", name, cost.name, summary.benchmarks[name].anchor.commit)
            alerts[key] = min(int(max(cost.checked_budgets, cost.budgets)), _MAX_LEVEL)
    for name, trend in not_gating.items():
        assert trend.silent_since
        alerts[_key("silent", name, trend.silent_since.commit)] = 1
    alerts = dict(list(alerts.items())[:_MAX_ALERTS])
    room = comment_data.MAX_CHARACTERS - 20 * _MAX_ALERTS
    text = history.issue(summary, over_budget, over_in_costs, not_gating, settings, context, room)
    return IssueContent(history.title({*over_budget, *over_in_costs}, not_gating), text, alerts)


def missing_writes(issues: Sequence[Issue], content: IssueContent) -> list[Issue]:
    """Return each issue that must change, as it should be. `issues` are the bot's, oldest first."""
    if not issues:
        return (
            [Issue(None, content.title, _body(content.alerts, content.text))]
            if content.alerts
            else []
        )
    first, *duplicates = issues
    reported = _reported_alerts(first.body)
    # If a person closed or reopened the issue, it stays so until the alerts worsen or clear.
    worsened = any(level > reported.get(key, 0) for key, level in content.alerts.items())
    solved = bool(reported) and not content.alerts
    kept = {
        key: min(max(level, reported.get(key, 0)), _MAX_LEVEL)
        for key, level in content.alerts.items()
    }
    wanted = Issue(
        first.number,
        content.title,
        _body(kept, content.text),
        worsened or (first.open and not solved),
    )
    nothing_to_report = not reported and not content.alerts
    # Two jobs can each find the issue missing. Both then agree to keep the older.
    closed_duplicates = [
        replace(issue, body=history.duplicate(first.number), open=False) for issue in duplicates
    ]
    return [*([] if nothing_to_report or wanted == first else [wanted]), *closed_duplicates]


def _body(alerts: Alerts, text: str) -> str:
    reported = "/".join(f"{key}={level}" for key, level in sorted(alerts.items()))
    return f"{comment_data.marker(f'{KEY} {reported}'.strip())}\n{text}".strip()


def _reported_alerts(body: str) -> Alerts:
    return {key: int(level) for key, level in _ALERT.findall(body.partition("-->")[0])}


def _key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]
