"""Read, decide, write, and read again, until a pull request needs nothing more.

Jobs take no lock. One that wrote from a stale read sees that on its next read, and fixes it.
"""

import logging
from dataclasses import dataclass, field, replace

from drcompile.errors import UserError
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.gate.reconcile.reconcile import reconcile
from drcompile.gate.reconcile.writes import AppendLog, SetStatus, UpsertComment, Write
from drcompile.gate.state.log import RunStarted
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.actions.runner import log
from drcompile.github.api import merging, writer
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.github.api.reader import Reader

logger = logging.getLogger(__name__)

# Two rounds are enough when nothing else is going on.
_ROUNDS = 16
# Seconds to wait for a new comment to be listed, before posting it again.
_PAUSES = (1, 2, 4, 8)


@dataclass(frozen=True)
class SyncResult:
    """The last read of a pull request, which needed no write."""

    last: Snapshot
    to_measure: Snapshot | None
    """The snapshot that this job started a run for, or None if it has no run to make."""


def sync_pull_request(
    client: GitHubClient,
    reader: Reader,
    number: int,
    job: JobContext,
    first: Snapshot | None = None,
) -> SyncResult:
    """Bring a pull request up to date. `first` is a snapshot that the job has already read."""
    sync = _PullRequestSync(client, reader, number, job, first)
    for _ in range(_ROUNDS):
        if last := client.retry(sync.round):
            return SyncResult(last, sync.own_run(last))
    raise UserError(f"#{number} kept changing while its status was being set. Re-run this job.")


@dataclass
class _PullRequestSync:
    client: GitHubClient
    reader: Reader
    number: int
    job: JobContext
    first_snapshot: Snapshot | None
    at_start: Snapshot | None = None
    refused: set[object] = field(default_factory=set)
    posted: set[object] = field(default_factory=set)
    pauses: list[int] = field(default_factory=lambda: list(_PAUSES))

    def round(self) -> Snapshot | None:
        """Read and write once. Return the snapshot if it needed no write."""
        snapshot = self.first_snapshot or self.reader.snapshot(
            self.number, self.job.commits, for_command=self.job.authorized is not None
        )
        self.first_snapshot = None
        policy = self.reader.contents.policy(snapshot.default_branch_sha, self.job.policy.variable)
        self.job = replace(self.job, policy=policy)
        writes, merge = reconcile(snapshot, self._job_for(snapshot))
        writes = [write for write in writes if _identity(write) not in self.refused]
        head, mode = snapshot.pull.head[:7], policy.mode
        logger.debug(
            "#%d at %s, in %s mode: %d writes needed", self.number, head, mode, len(writes)
        )
        for write in writes:
            if self.pauses and _identity(write) in self.posted:
                self.client.sleep(self.pauses.pop(0))
                break
            self._apply(snapshot, write)
        if merge and not writes:
            method = self.job.policy.settings.merge
            result = merging.merge(self.client, snapshot.bot, snapshot.pull, merge.commit, method)
            self.job = replace(self.job, merges={**self.job.merges, merge.source: result})
        return None if writes or merge else snapshot

    def own_run(self, last: Snapshot) -> Snapshot | None:
        """Return the snapshot that this job is to measure. If two jobs start, the log picks one."""
        snapshot = self.at_start or last
        run = replace(snapshot, logs=last.logs).deciding_run
        ours = (self.job.run, self.job.attempt)
        return snapshot if isinstance(run, RunStarted) and (run.run, run.attempt) == ours else None

    def _job_for(self, snapshot: Snapshot) -> JobContext:
        """Forbid a second start. Whatever changed since the first has an event of its own."""
        began = self.at_start
        if began and _run_key(began) != _run_key(snapshot):
            return replace(self.job, may_start=False)
        return self.job

    def _apply(self, snapshot: Snapshot, write: Write) -> None:
        if isinstance(write, AppendLog | SetStatus):
            self.job = replace(self.job, commits=self.job.commits | {write.commit})
            if isinstance(write, AppendLog) and isinstance(write.entry, RunStarted):
                self.at_start = snapshot
        try:
            with translate_errors():
                writer.apply(self.client, snapshot.pull, write)
            # Only a new comment does harm if it is written twice.
            if isinstance(write, UpsertComment) and write.id is None:
                self.posted.add(_identity(write))
        except PermanentError as error:
            if isinstance(write, AppendLog | SetStatus):
                raise
            # A refused comment, as in a locked conversation, must not prevent the status.
            self.refused.add(_identity(write))
            if error.status != 404:  # Somebody else has deleted it, and the next read shows so.
                log(f"Could not write to #{self.number}. {error}", "warning")


def _run_key(snapshot: Snapshot) -> tuple[str, ...]:
    return snapshot.pull.head, snapshot.base_key, snapshot.settings


def _identity(write: Write) -> object:
    return (write.key, write.id) if isinstance(write, UpsertComment) else write
