"""What a job brings to a pull request, and the writes that the gate asks of it."""

from dataclasses import dataclass

from drcompile.gate.state.log import Fact, Status


@dataclass(frozen=True)
class Append:
    commit: str
    fact: Fact
    late: bool = False
    """It closes a matter, so it waits for the reply: a job that dies between leaves both to do."""


@dataclass(frozen=True)
class Publish:
    commit: str
    status: Status


@dataclass(frozen=True)
class Post:
    """Create the comment with this key, or edit the one that has `id`."""

    key: str
    body: str
    id: int | None = None


@dataclass(frozen=True)
class Delete:
    id: int


@dataclass(frozen=True)
class Label:
    name: str
    on: bool


@dataclass(frozen=True)
class Merge:
    commit: str
    source: str


@dataclass(frozen=True)
class StopAutoMerge:
    pass


Step = Append | Publish | Post | Delete | Label | StopAutoMerge
