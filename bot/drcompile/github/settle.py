"""Read, decide, write, and read again, until a pull request needs nothing more.

Jobs take no lock. One that wrote from a stale read sees so on its next read, and puts it right.
"""

from dataclasses import dataclass, field, replace

from drcompile.errors import UserError
from drcompile.gate.facts import Started
from drcompile.gate.reconcile import reconcile
from drcompile.gate.snapshot import Snapshot
from drcompile.gate.steps import Append, Job, Post, Publish, Step
from drcompile.github import merging, writer
from drcompile.github.connection import Connection, RefusedError, faults_sorted
from drcompile.github.reader import Reader
from drcompile.github.runner import log

# Two rounds do when nothing else is going on.
_ROUNDS = 12


@dataclass(frozen=True)
class Settled:
    last: Snapshot
    at_start: Snapshot | None
    """How things stood when this job set out to start a run, if it did."""


def settle(
    line: Connection, reader: Reader, number: int, job: Job, first: Snapshot | None = None
) -> Settled:
    """`first` is the read that the job's order was allowed on."""
    work = _Work(line, reader, number, job, first)
    for _ in range(_ROUNDS):
        if last := line.retry(work.round):
            return Settled(last, work.at_start)
    raise UserError(f"#{number} kept changing while its status was being set. Re-run this job.")


@dataclass
class _Work:
    line: Connection
    reader: Reader
    number: int
    job: Job
    unused: Snapshot | None
    at_start: Snapshot | None = None
    refused: set[object] = field(default_factory=set)

    def round(self) -> Snapshot | None:
        """The snapshot, if it calls for no step."""
        snapshot = self.unused or self.reader.snapshot(self.number, self.job.commits)
        self.unused = None
        steps, merge = reconcile(snapshot, self._job_for(snapshot))
        steps = [step for step in steps if _kind(step) not in self.refused]
        for step in steps:
            self._take(snapshot, step)
        if merge and not steps:
            method = self.job.policy.settings.merge
            attempt = merging.merge(self.line, snapshot.bot, snapshot.pull, merge.commit, method)
            self.job = replace(self.job, merges={**self.job.merges, merge.source: attempt})
        return None if steps or merge else snapshot

    def _job_for(self, snapshot: Snapshot) -> Job:
        """A workflow run measures one thing. What has come since has an event of its own."""
        began = self.at_start
        if began and (began.pull.head, began.subject) != (snapshot.pull.head, snapshot.subject):
            return replace(self.job, may_start=False)
        return self.job

    def _take(self, snapshot: Snapshot, step: Step) -> None:
        if isinstance(step, Append | Publish):
            self.job = replace(self.job, commits=self.job.commits | {step.commit})
            if isinstance(step, Append) and isinstance(step.fact, Started):
                self.at_start = snapshot
        try:
            with faults_sorted():
                writer.take(self.line, snapshot.pull, step)
        except RefusedError as error:
            if isinstance(step, Append | Publish):
                raise
            # A locked conversation, say, must not cost the verdict.
            self.refused.add(_kind(step))
            if error.status != 404:  # Somebody else has deleted it, and the next read shows so.
                log(f"Could not write to #{self.number}. {error}", "warning")


def _kind(step: Step) -> object:
    return (step.key, step.id) if isinstance(step, Post) else step
