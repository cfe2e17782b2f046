"""Collects the writes that one pass of `reconcile` decides on."""

from dataclasses import dataclass, field
from typing import TypedDict

from drcompile.gate.reconcile.inputs import AuthorizedCommand, JobContext
from drcompile.gate.reconcile.writes import AppendLog, UpsertComment, Write
from drcompile.gate.state import comment_data, gate_state
from drcompile.gate.state.log import LogEntry, RunFinished, RunStarted, Status, log_description
from drcompile.gate.state.snapshot import Snapshot, first_with_key


class EntryFields(TypedDict):
    """The fields that every log entry has."""

    text: str
    url: str
    pull: int
    base_key: str


@dataclass
class PendingWrites:
    """The writes so far, and the logs as they will be after those writes."""

    snapshot: Snapshot
    job: JobContext
    writes: list[Write] = field(default_factory=list)

    @property
    def head(self) -> str:
        return self.snapshot.pull.head

    @property
    def commits(self) -> list[str]:
        """Head, then the other commits whose status this job must keep right."""
        written = {write.commit for write in self.writes if isinstance(write, AppendLog)}
        return [self.head, *sorted((self.job.commits | written) - {self.head})]

    @property
    def authorized(self) -> AuthorizedCommand | None:
        """The job's command, unless head or the base has changed since it was given."""
        authorized = self.job.authorized
        current = authorized and (authorized.head, authorized.base_key) == (
            self.head,
            self.snapshot.base_key,
        )
        return authorized if current else None

    def log(self, commit: str) -> list[LogEntry]:
        new = [
            write.entry
            for write in self.writes
            if isinstance(write, AppendLog) and write.commit == commit
        ]
        return [*self.snapshot.logs[commit].entries, *new]

    def state(self, commit: str | None = None) -> gate_state.GateState | None:
        """Return the pull request's state on a commit, by default its head."""
        return gate_state.state_of(self.log(commit or self.head), self.snapshot.pull.number)

    def run_under_way(self, commit: str) -> RunStarted | None:
        """Return the run that the pull request's state on a commit is waiting for."""
        state = self.state(commit)
        return state.entry if state and isinstance(state.entry, RunStarted) else None

    def required_status(self, commit: str) -> Status | None:
        """Return a commit's status. A pull request that left it counts only if no other has it."""
        pull, others = self.snapshot.pull, self.snapshot.logs[commit].shared_with
        left = commit != self.head or not pull.open
        pulls = others if others and left else {pull.number, *others}
        return gate_state.required_status(self.log(commit), pulls, self.job.policy)

    def result_is_being_posted(self) -> bool:
        """Whether another job has logged head's result, and is about to put it in the comment."""
        state = self.state()
        if state is None or not isinstance(state.entry, RunFinished):
            return False
        run = state.entry.run
        awaited = run == self.snapshot.report_comment.metadata.awaiting
        return awaited and run != self.job.run and run not in self.snapshot.dead_runs

    def entry_fields(self, text: str) -> EntryFields:
        """Return the common fields of a new entry by this job, for this pull request."""
        pull, base_key = self.snapshot.pull.number, self.snapshot.base_key
        return EntryFields(
            text=log_description(text), url=self.job.url, pull=pull, base_key=base_key
        )

    def append(self, commit: str, entry: LogEntry, *, late: bool = False) -> None:
        """Add an entry to a commit's log."""
        self.writes.append(AppendLog(commit, entry, late))

    def reply(self, key: str, text: str) -> None:
        """Post a comment, unless one with this key exists already."""
        if first_with_key(self.snapshot.comments, key) is None:
            self.writes.append(UpsertComment(key, f"{comment_data.marker(key)}\n{text}"))

    def upsert_comment(self, key: str, body: str) -> None:
        """Post the comment with this key, or edit it if its body differs."""
        old = next(
            (
                comment
                for comment in self.snapshot.comments
                if comment_data.key_of(comment.body) == key
            ),
            None,
        )
        if old is None or old.body.strip() != body.strip():
            self.writes.append(UpsertComment(key, body, old.id if old else None))
