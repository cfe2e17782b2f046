"""The writes to GitHub that `reconcile` can ask for."""

from dataclasses import dataclass

from drcompile.gate.state.log import LogEntry, Status


@dataclass(frozen=True)
class AppendLog:
    """Add an entry to a commit's log."""

    commit: str
    entry: LogEntry
    late: bool = False
    """Write it after the reply, so that a job that dies in between cannot lose the reply."""


@dataclass(frozen=True)
class SetStatus:
    """Set a commit's required status."""

    commit: str
    status: Status


@dataclass(frozen=True)
class UpsertComment:
    """Create the comment with this key, or edit the one that has `id`."""

    key: str
    body: str
    id: int | None = None


@dataclass(frozen=True)
class DeleteComment:
    """Delete one of the bot's comments."""

    id: int


@dataclass(frozen=True)
class SetLabel:
    """Add a label, or remove it."""

    name: str
    on: bool


@dataclass(frozen=True)
class Merge:
    """Merge a commit, for the request from `source`."""

    commit: str
    source: str
    forced: bool


@dataclass(frozen=True)
class StopAutoMerge:
    """Turn off GitHub's auto-merge."""


@dataclass(frozen=True)
class LeaveQueue:
    """Take the pull request out of the merge queue."""


@dataclass(frozen=True)
class SetOpen:
    """Close the pull request, or reopen it."""

    open: bool


@dataclass(frozen=True)
class CancelRun:
    """Cancel a workflow run."""

    run: int


Write = (
    AppendLog
    | SetStatus
    | UpsertComment
    | DeleteComment
    | SetLabel
    | StopAutoMerge
    | LeaveQueue
    | SetOpen
    | CancelRun
)
