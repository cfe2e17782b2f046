"""The comment commands, with one type for each.

To add a command, give it a type here, an entry in `parser.py`, a handler in `handlers.py` and a
line in `messages.usage`. A command's `commit` is a prefix of the SHA that the commenter means.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class BenchmarkCommand:
    """`benchmark`: measure the pull request and set its status."""

    commit: str | None = None


@dataclass(frozen=True)
class SelectionCommand:
    """`benchmark -k`: measure the benchmarks that match and reply, leaving the status as it is."""

    patterns: tuple[str, ...]
    commit: str | None = None


@dataclass(frozen=True)
class OverrideCommand:
    """`benchmark -f`: accept the current result."""

    reason: str
    commit: str | None = None


@dataclass(frozen=True)
class MergeCommand:
    """`merge`: measure if there is no result yet, and merge if it passes."""

    commit: str | None = None
    ignore_current: bool = False
    """`-i`: the other checks that fail now do not stop it."""


@dataclass(frozen=True)
class ForceMergeCommand:
    """`merge -f`: accept the current result, then merge."""

    reason: str
    commit: str | None = None


@dataclass(frozen=True)
class CancelMergeCommand:
    """`merge --cancel`: withdraw the requests to merge."""


@dataclass(frozen=True)
class RevertCommand:
    """`revert -m -c`: open a pull request that undoes this merged one."""

    reason: str
    kind: str


@dataclass(frozen=True)
class AnchorCommand:
    """`anchor`, on the creep issue: measure creep from a later commit."""

    commit: str | None = None
    patterns: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True)
class HelpCommand:
    """`help`: reply with the list of commands."""


Command = (
    BenchmarkCommand
    | SelectionCommand
    | OverrideCommand
    | MergeCommand
    | ForceMergeCommand
    | CancelMergeCommand
    | RevertCommand
    | AnchorCommand
    | HelpCommand
)
