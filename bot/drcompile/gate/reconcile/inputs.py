"""What a workflow job adds to the state on GitHub: a command, a result, or neither."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from drcompile.gate.commands.command_types import (
    CancelMergeCommand,
    Command,
    ForceMergeCommand,
    MergeCommand,
    OverrideCommand,
)
from drcompile.gate.policy import Policy
from drcompile.gate.state.blocking_rows import BlockingRows
from drcompile.gate.state.log import LogEntry, RevertOpened, RunFinished
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.totals import Totals


@dataclass(frozen=True)
class AuthorizedCommand:
    """A command that has been allowed, with the head and base that it was given for."""

    command: Command
    head: str
    base_key: str
    by: str
    at: int
    source: str

    @property
    def override_reason(self) -> str | None:
        """The reason given with `-f`, or None if the command is not an override."""
        command = self.command
        return command.reason if isinstance(command, OverrideCommand | ForceMergeCommand) else None

    @property
    def is_about_merging(self) -> bool:
        return isinstance(self.command, MergeCommand | ForceMergeCommand | CancelMergeCommand)


@dataclass(frozen=True)
class RunResult:
    """The result that a report job has to publish."""

    head: str
    entry: RunFinished
    blocking_rows: BlockingRows
    totals: Totals
    report: Report | None
    """None if it cannot be rendered."""
    context: RenderContext
    changes: Mapping[str, float] | None = None
    """The largest changes by benchmark, in percent. None if the run gave no result."""

    def matches(self, entry: LogEntry | None) -> bool:
        """Whether the entry records this result, perhaps from another attempt of the report job."""
        if not isinstance(entry, RunFinished):
            return False
        return (
            entry.model_copy(update={"attempt": self.entry.attempt, "url": self.entry.url})
            == self.entry
        )


@dataclass(frozen=True)
class MergeResult:
    """The outcome of an attempt to merge."""

    accepted: bool
    text: str
    auto_merge: bool = False
    """It was left to GitHub's auto-merge."""
    retry: bool = False
    """GitHub may not have caught up yet, so this is not final."""


@dataclass(frozen=True)
class JobContext:
    """The workflow job that is syncing a pull request, and what it has to add."""

    run: int
    attempt: int
    url: str
    repository_url: str
    policy: Policy
    may_start: bool = False
    may_cancel: bool = False
    may_merge: bool = True
    """False while the pull request is synced for the merge of one above it."""
    authorized: AuthorizedCommand | None = None
    run_result: RunResult | None = None
    commits: frozenset[str] = frozenset()
    """Commits other than head whose status this job must keep right."""
    merges: Mapping[str, MergeResult] = field(default_factory=dict)
    """The merges that this job has tried, by the source of the request."""
    replies: Mapping[str, str] = field(default_factory=dict)
    """The comments that this job is to post, by key."""
    revert: RevertOpened | None = None
    """The revert that this job has opened."""
