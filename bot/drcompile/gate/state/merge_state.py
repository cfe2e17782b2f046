"""Works out from a commit's log whether it is being merged, has landed, or was reverted."""

from collections.abc import Sequence
from typing import Protocol

from drcompile.gate.state.log import (
    Landed,
    LogEntry,
    MergeCancelled,
    MergeRequested,
    MergeResolved,
    Reverted,
    RevertOpened,
)


class _Pull(Protocol):
    @property
    def number(self) -> int: ...

    @property
    def open(self) -> bool: ...

    @property
    def head(self) -> str: ...

    @property
    def merge_commit(self) -> str | None: ...


def resolved(log: Sequence[LogEntry]) -> set[str]:
    """The sources of the requests and the landings that have been answered."""
    return {entry.source for entry in log if isinstance(entry, MergeResolved)}


def _requests(log: Sequence[LogEntry], pull: int) -> list[MergeRequested]:
    own = (entry for entry in log if isinstance(entry, MergeRequested) and entry.pull == pull)
    return list({entry.source: entry for entry in own}.values())


def open_requests(log: Sequence[LogEntry], pull: int) -> list[MergeRequested]:
    """The requests to merge that have no answer yet."""
    answered = resolved(log)
    return [request for request in _requests(log, pull) if request.source not in answered]


def standing_requests(log: Sequence[LogEntry], pull: int) -> list[MergeRequested]:
    """The requests that no later comment has cancelled, in whichever order their jobs ran."""
    return [each for each in _requests(log, pull) if not is_cancelled(each, log, pull)]


def is_cancelled(request: MergeRequested, log: Sequence[LogEntry], pull: int) -> bool:
    """Whether `merge --cancel` on this pull request came after the request."""
    cancels = (x.source for x in log if isinstance(x, MergeCancelled) and x.pull == pull)
    return any(_comment_id(source) > _comment_id(request.source) for source in cancels)


def _comment_id(source: str) -> int:
    return int(source.removeprefix("comment-"))


def landing(log: Sequence[LogEntry], pull: _Pull) -> Landed | None:
    """The bot's landing of a ghstack pull request, unless that has since been reopened."""
    landings = [entry for entry in log if isinstance(entry, Landed) and entry.pull == pull.number]
    if not landings or (pull.open and landings[-1].commit in resolved(log)):
        return None
    return landings[-1]


def merged_as(log: Sequence[LogEntry], pull: _Pull) -> str | None:
    """The commit that head became, by the bot's push or by GitHub's merge, even if reverted."""
    landed = landing(log, pull)
    return landed.commit if landed and landed.head == pull.head else pull.merge_commit


def reverted(log: Sequence[LogEntry], pull: int) -> set[str]:
    """The pull request's commits on the default branch whose revert has been merged."""
    return {entry.commit for entry in log if isinstance(entry, Reverted) and entry.pull == pull}


def last_revert(log: Sequence[LogEntry], pull: int) -> RevertOpened | None:
    """The newest revert that the bot has opened for the pull request."""
    opened = [entry for entry in log if isinstance(entry, RevertOpened) and entry.pull == pull]
    return opened[-1] if opened else None


def open_reverts(log: Sequence[LogEntry], pull: int) -> list[RevertOpened]:
    """The reverts that may yet be merged. One that undoes a lower pull request can overlap."""
    opened = (entry for entry in log if isinstance(entry, RevertOpened) and entry.pull == pull)
    return [entry for entry in opened if entry.commit not in reverted(log, pull)]
