"""Read, decide, write, and read again, until a pull request needs nothing more.

Jobs take no lock. One that wrote from a stale read sees so on its next read, and puts it right.
"""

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

# Two rounds do when nothing else is going on.
_ROUNDS = 16
# Seconds to wait for a new comment to be listed, before posting it again.
_PAUSES = (1, 2, 4, 8)


@dataclass(frozen=True)
class SyncResult:
    last: Snapshot
    at_start: Snapshot | None
    """How things stood when this job set out to start a run, if it did."""


def sync_pull_request(
    line: GitHubClient, reader: Reader, number: int, job: JobContext, first: Snapshot | None = None
) -> SyncResult:
    """`first` is the read that the job's order was allowed on."""
    work = _Work(line, reader, number, job, first)
    for _ in range(_ROUNDS):
        if last := line.retry(work.round):
            return SyncResult(last, work.at_start)
    raise UserError(f"#{number} kept changing while its status was being set. Re-run this job.")


@dataclass
class _Work:
    line: GitHubClient
    reader: Reader
    number: int
    job: JobContext
    unused: Snapshot | None
    at_start: Snapshot | None = None
    refused: set[object] = field(default_factory=set)
    posted: set[object] = field(default_factory=set)
    pauses: list[int] = field(default_factory=lambda: list(_PAUSES))

    def round(self) -> Snapshot | None:
        """The snapshot, if it calls for no step."""
        snapshot = self.unused or self.reader.snapshot(self.number, self.job.commits)
        self.unused = None
        policy = self.reader.contents.policy(snapshot.trunk, self.job.policy.variable)
        self.job = replace(self.job, policy=policy)
        steps, merge = reconcile(snapshot, self._job_for(snapshot))
        steps = [step for step in steps if _kind(step) not in self.refused]
        for step in steps:
            if self.pauses and _kind(step) in self.posted:
                self.line.sleep(self.pauses.pop(0))
                break
            self._take(snapshot, step)
        if merge and not steps:
            method = self.job.policy.settings.merge
            attempt = merging.merge(self.line, snapshot.bot, snapshot.pull, merge.commit, method)
            self.job = replace(self.job, merges={**self.job.merges, merge.source: attempt})
        return None if steps or merge else snapshot

    def _job_for(self, snapshot: Snapshot) -> JobContext:
        """A workflow run measures one thing. What has come since has an event of its own."""
        began = self.at_start
        if began and _to_measure(began) != _to_measure(snapshot):
            return replace(self.job, may_start=False)
        return self.job

    def _take(self, snapshot: Snapshot, step: Write) -> None:
        if isinstance(step, AppendLog | SetStatus):
            self.job = replace(self.job, commits=self.job.commits | {step.commit})
            if isinstance(step, AppendLog) and isinstance(step.fact, RunStarted):
                self.at_start = snapshot
        try:
            with translate_errors():
                writer.apply(self.line, snapshot.pull, step)
            if (
                isinstance(step, UpsertComment) and step.id is None
            ):  # Other writes do no harm twice.
                self.posted.add(_kind(step))
        except PermanentError as error:
            if isinstance(step, AppendLog | SetStatus):
                raise
            # A locked conversation, say, must not cost the verdict.
            self.refused.add(_kind(step))
            if error.status != 404:  # Somebody else has deleted it, and the next read shows so.
                log(f"Could not write to #{self.number}. {error}", "warning")


def _to_measure(snapshot: Snapshot) -> tuple[str, ...]:
    return snapshot.pull.head, snapshot.subject, snapshot.settings


def _kind(step: Write) -> object:
    return (step.key, step.id) if isinstance(step, UpsertComment) else step
