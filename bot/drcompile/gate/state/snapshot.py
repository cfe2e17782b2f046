"""All that the gate knows of a pull request at one moment. Times are seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from drcompile.gate.policy import Role
from drcompile.gate.state import comment_data, gate_state, merge_state
from drcompile.gate.state.log import (
    HeadSeen,
    LogEntry,
    RunFinished,
    RunStarted,
    Status,
    base_key_of,
    trees_key_of,
)
from drcompile.models.checks import OtherChecks
from drcompile.models.stack import MergeRules, Stack

RUN_LABEL = "benchmark"
OVERRIDE_LABEL = "benchmark -f"
BROKEN = "broken"
"""Stands for the digest of settings that cannot be read. No run is made under it."""
_RETARGETS = ("base_ref_changed", "automatic_base_change_succeeded")


@dataclass(frozen=True)
class Pull:
    """A pull request, as GitHub describes it."""

    number: int
    node_id: str
    author: str
    head: str
    head_branch: str
    head_repository: str | None
    """None if the fork has been deleted."""
    base_branch: str
    fork: bool
    open: bool = True
    merged: bool = False
    labels: frozenset[str] = frozenset()
    """In lower case, as GitHub ignores the case of a label."""
    pushed_at: int | None = None
    """The last push to any branch of the head repository."""
    auto_merge_by: str | None = None
    head_tree: str | None = None
    """None if GitHub did not tell."""
    title: str = ""
    draft: bool = False
    queued: bool = False
    merge_commit: str | None = None
    """The last commit that GitHub's merge made."""
    first_message: str = ""
    """The message of its oldest commit."""
    same_start: tuple[int, ...] = ()
    """The open pull requests that have that commit, such as a fork's that builds on it."""
    listed_above: tuple[int, ...] = ()
    """The pull requests above it, according to the list that ghstack keeps in its description."""


@dataclass(frozen=True)
class Comparison:
    """Head against `target`, the tip of the base branch. A commit is None if there is none."""

    target: str | None
    merge_base: str | None
    files: tuple[str, ...] | None
    """None if GitHub cut the list short."""
    merge_base_tree: str | None = None
    squashed_parent: int | None = None
    """A merged pull request whose original commits head still has. No merge base is then fair."""


@dataclass(frozen=True)
class FileListCheck:
    """What the full file lists show about a change whose own paths are not watched."""

    watched: bool = False
    unmatched_pattern: str | None = None
    """One of `paths` that matches no file on the default branch."""


@dataclass(frozen=True)
class IssueEvent:
    """An event in a pull request's timeline, such as a new label or a force push."""

    id: int
    kind: str
    actor: str
    at: int
    label: str | None = None
    commit: str | None = None


@dataclass(frozen=True)
class Comment:
    """One of the bot's comments."""

    id: int
    body: str


@dataclass(frozen=True)
class Log:
    """The bot's own statuses on one commit."""

    timed_entries: Sequence[tuple[LogEntry, int]] = ()
    """Each entry with its time, oldest first."""
    required: Status | None = None
    """The current required status, if the bot was the last to set it."""
    shared_with: frozenset[int] = frozenset()
    """Other open pull requests with this head."""

    @property
    def entries(self) -> list[LogEntry]:
        return [entry for entry, _ in self.timed_entries]


@dataclass(frozen=True)
class Snapshot:
    """One read of a pull request: everything that `reconcile` decides from."""

    bot: str
    """The login that this job writes under."""
    pull: Pull
    comparison: Comparison
    default_branch_sha: str
    """The tip of the default branch, which the settings come from."""
    settings: str
    """The digest of the settings, or `BROKEN`."""
    logs: Mapping[str, Log]
    """The logs of head, of the job's other commits, and of those that they refer to."""
    events: Sequence[IssueEvent] = ()
    """Read only for a command, one of the gate's labels or an override. Nothing else uses them."""
    comments: Sequence[Comment] = ()
    """The bot's own comments, oldest first."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    workflow_start_times: Sequence[int] = ()
    """When GitHub started workflows for this head on this pull request's branch."""
    dead_runs: frozenset[int] = frozenset()
    """Runs that GitHub says have ended, though they have not reported."""
    file_check: FileListCheck = field(default_factory=FileListCheck)
    default_branch: str = ""

    stack: Stack | None = None
    """None if it is not stacked on anything, and is not ghstack's."""
    others: OtherChecks | None = None
    """None if `other-checks` is off, or the pull request is closed."""
    rules: MergeRules | None = None
    """Read only for a merge that heeds the other checks."""
    below: Sequence["Snapshot"] = ()
    """The pull requests below in a stack of ghstack's, lowest first. Read only for a merge."""
    merged_reverts: frozenset[int] = frozenset()
    """The pull requests that revert this one, and are merged."""

    @property
    def landed_as(self) -> str | None:
        """The commit that head became when it was merged, unless the bot has reverted that."""
        pull, log = self.pull, self.logs[self.pull.head].entries
        commit = merge_state.merged_as(log, pull)
        return None if commit in merge_state.reverted(log, pull.number) else commit

    @property
    def merged(self) -> bool:
        """Whether GitHub merged it, or the bot landed it by a push."""
        return self.pull.merged or self.landed_as is not None

    @property
    def base_key(self) -> str:
        return base_key_of(self.pull.base_branch, self.comparison.merge_base)

    @property
    def deciding_run(self) -> RunStarted | RunFinished | None:
        return gate_state.deciding_run(
            self.logs[self.pull.head].entries, self.base_key, self.settings
        )

    @property
    def trees(self) -> str:
        """The key of the trees on both sides. Empty if either is not known."""
        base, head = self.comparison.merge_base_tree, self.pull.head_tree
        return trees_key_of(self.pull.base_branch, base, head) if base and head else ""

    @property
    def same_trees_commit(self) -> str | None:
        """Another commit that the comment says was measured with these trees, if head needs one."""
        commit = self.report_comment.metadata.measured.get(self.trees)
        needed = gate_state.may_reuse(self.deciding_run)
        return commit if needed and commit != self.pull.head else None

    @property
    def reuse_sources(self) -> set[str]:
        """The commits whose runs head is waiting for, or could reuse."""
        state = gate_state.state_of(self.logs[self.pull.head].entries, self.pull.number)
        runs = (self.deciding_run, state and state.entry)
        awaited = (run.reused_from for run in runs if isinstance(run, RunStarted))
        return set(filter(None, [*awaited, self.same_trees_commit]))

    @cached_property
    def report_comment(self) -> comment_data.ReportComment:
        return comment_data.read(first_with_key(self.comments, comment_data.KEY) or "")

    def label_event(self, label: str) -> IssueEvent | None:
        """Return the event that added the label. None if it is absent, or the event is not listed
        yet.
        """
        events = [event for event in self.events if event.label == label]
        on = label in self.pull.labels and events and events[-1].kind == "labeled"
        return events[-1] if on else None

    def override_removals(self) -> list[IssueEvent]:
        return [
            event
            for event in self.events
            if (event.kind, event.label) == ("unlabeled", OVERRIDE_LABEL)
        ]

    def was_head(self, at: int) -> bool:
        """Whether GitHub's own clock proves that head was already head at that time.

        Comments and labels carry no commit, and commit dates are the author's to choose.
        """
        if self.pull.pushed_at is not None and self.pull.pushed_at < at:
            return True
        forced = [event for event in self.events if event.kind == "head_ref_force_pushed"]
        if forced and forced[-1].commit == self.pull.head:
            return forced[-1].at < at
        since = forced[-1].at if forced else 0
        timed_entries = self.logs[self.pull.head].timed_entries
        seen = [
            time
            for entry, time in timed_entries
            if type(entry) is HeadSeen and entry.pull == self.pull.number
        ]
        return any(since <= time < at for time in [*seen, *self.workflow_start_times])

    def retargeted_since(self, at: int) -> bool:
        return any(event.kind in _RETARGETS and event.at >= at for event in self.events)


def first_with_key(comments: Sequence[Comment], key: str) -> str | None:
    """Return the body of the oldest comment whose marker has this key."""
    return next(
        (comment.body for comment in comments if comment_data.key_of(comment.body) == key), None
    )
