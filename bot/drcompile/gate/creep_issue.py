"""The one issue about trunk: given the bot's issues and what is amiss, which writes are missing?"""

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
from drcompile.trend.creep import creeping, silent

KEY = "creep"
_MOST_MATTERS = 1000
_TOLD = re.compile(r"([0-9a-f]{8})=([0-9]{1,9})")

Alerts = Mapping[str, int]
"""For each thing that is amiss, how badly: for creep, how many budgets it has used up."""


@dataclass(frozen=True)
class Issue:
    number: int | None
    """None for one that is still to be opened."""
    title: str
    body: str
    open: bool = True


@dataclass(frozen=True)
class IssueContent:
    title: str
    text: str
    matters: Alerts


def issue_content(
    summary: Summary, settings: Settings, now: datetime, context: RenderContext
) -> IssueContent:
    over, idle = creeping(summary, settings), silent(summary, now)
    matters = {
        _key("creep", name, track.anchor.commit): max(
            int((track.checked_percent or 0) // settings.rules(name).creep_budget),
            int(track.creep_percent // settings.rules(name).creep_budget),
        )
        for name, track in over.items()
    }
    for name, track in idle.items():
        assert track.silent_since
        matters[_key("silent", name, track.silent_since.commit)] = 1
    matters = dict(list(matters.items())[:_MOST_MATTERS])
    room = comment_data.MAX_CHARACTERS - 20 * _MOST_MATTERS
    text = history.issue(summary, over, idle, settings, context, room)
    return IssueContent(history.title(over, idle), text, matters)


def missing_writes(issues: Sequence[Issue], now: IssueContent) -> list[Issue]:
    """Each issue that must change, as it should be. `issues` are the bot's own, oldest first."""
    if not issues:
        return [Issue(None, now.title, _body(now.matters, now.text))] if now.matters else []
    first, *duplicates = issues
    told = _told(first.body)
    # A person who closed it has seen what it told, and one who reopened it has their reasons.
    news = any(level > told.get(key, 0) for key, level in now.matters.items())
    solved = bool(told) and not now.matters
    kept = {key: min(max(level, told.get(key, 0)), 10**8) for key, level in now.matters.items()}
    wanted = Issue(
        first.number, now.title, _body(kept, now.text), news or (first.open and not solved)
    )
    at_rest = not told and not now.matters
    # Two jobs can each find the issue missing. Both then agree to keep the older.
    retired = [
        replace(each, body=history.duplicate(first.number), open=False) for each in duplicates
    ]
    return [*([] if at_rest or wanted == first else [wanted]), *retired]


def _body(matters: Alerts, text: str) -> str:
    told = "/".join(f"{key}={level}" for key, level in sorted(matters.items()))
    return f"{comment_data.marker(f'{KEY} {told}'.strip())}\n{text}".strip()


def _told(body: str) -> Alerts:
    return {key: int(level) for key, level in _TOLD.findall(body.partition("-->")[0])}


def _key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]
