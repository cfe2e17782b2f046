"""What a job brings to a pull request, and the writes that the gate asks of it."""

from dataclasses import dataclass

from drcompile.gate.state.log import LogEntry, Status


@dataclass(frozen=True)
class AppendLog:
    commit: str
    entry: LogEntry
    late: bool = False
    """It closes a matter, so it waits for the reply: a job that dies between leaves both to do."""


@dataclass(frozen=True)
class SetStatus:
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
    id: int


@dataclass(frozen=True)
class SetLabel:
    name: str
    on: bool


@dataclass(frozen=True)
class Merge:
    commit: str
    source: str


@dataclass(frozen=True)
class StopAutoMerge:
    pass


Write = AppendLog | SetStatus | UpsertComment | DeleteComment | SetLabel | StopAutoMerge
