"""Read, decide, write, and read again, until a pull request needs nothing more.

Jobs take no lock. One that wrote from a stale read sees that on its next read, and fixes it.
"""

import logging
from dataclasses import dataclass, field, replace

from drcompile.errors import UserError
from drcompile.gate.merge_bot.conventions import MAX_LAYERS, reverted_pulls
from drcompile.gate.reconcile.inputs import JobContext, MergeResult
from drcompile.gate.reconcile.reconcile import reconcile
from drcompile.gate.reconcile.writes import AppendLog, Merge, SetStatus, UpsertComment, Write
from drcompile.gate.state.log import RunStarted
from drcompile.gate.state.snapshot import Snapshot
from drcompile.gate.state.status_data import status_data_of
from drcompile.github.actions.runner import log
from drcompile.github.api import writer
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.github.api.reader import Reader
from drcompile.github.merge_bot import landing, merging
from drcompile.github.merge_bot.reader import MergeBotReader
from drcompile.github.merge_bot.stacks import ghstack_above

logger = logging.getLogger(__name__)

# Two rounds are enough when nothing else is going on.
_ROUNDS = 16
# A push loses to any other that reaches the default branch first.
_PUSHES = 4
# The comments above in a stack only inform, so they leave this share of the hourly limit.
_STACK_RESERVE = 0.4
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
    last = sync.run()
    try:
        _sync_related(sync, last)
    except UserError as error:
        log(f"The pull requests related to #{number} were left as they are. {error}", "warning")
    return SyncResult(last, sync.own_run(last))


def _sync_related(synced: "_PullRequestSync", last: Snapshot) -> None:
    """Sync those that a merged revert undoes, and those above, which get no event of their own."""
    client, reader, pull = synced.client, synced.reader, last.pull
    if pull.merged and not pull.fork:
        for number in reverted_pulls(pull.head_branch):
            synced.other(number).run()
    has_news = synced.gave_verdict or synced.merged or (synced.job.may_cancel and not pull.open)
    has_news |= len(synced.failing) > 1
    if pull.listed_above:
        # A waiting merge goes first, since it may land the others.
        for number in ghstack_above(client, last, only_merging=True):
            synced.other(number).run()
    if not has_news:
        return
    waiting = ghstack_above(client, last, only_merging=False)
    waiting += [*reader.stacked_on.get(pull.number, []), *(pull.same_start if pull.merged else ())]
    seen = {pull.number}
    while waiting and len(seen) <= MAX_LAYERS and client.spare_requests(_STACK_RESERVE) > 0:
        if (number := waiting.pop(0)) not in seen:
            seen.add(number)
            if synced.other(number).run().stack:
                waiting += reader.stacked_on.get(number, [])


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
    pushes: list[MergeResult] = field(default_factory=list)
    failing: set[str | None] = field(default_factory=set)
    """Each value that the comment's field `failing` has had."""
    gave_verdict: bool = False
    merged: bool = False

    def __post_init__(self) -> None:
        def sync_below(number: int) -> Snapshot:
            return self.other(number, may_merge=False).run()

        self._merge_bot = MergeBotReader(self.client, self.reader, sync_below)

    def other(self, number: int, *, may_merge: bool = True) -> "_PullRequestSync":
        """A sync of another pull request by this job, without its command or its result."""
        job = self.job
        bare = JobContext(job.run, job.attempt, job.url, job.repository_url, job.policy)
        bare = replace(bare, may_merge=may_merge)
        return _PullRequestSync(self.client, self.reader, number, bare, None)

    def run(self) -> Snapshot:
        """Read and write until no write is needed, and return the last read."""
        for _ in range(_ROUNDS):
            if last := self.client.retry(self.round):
                return last
        raise UserError(
            f"#{self.number} kept changing while its status was being set. Re-run this job."
        )

    def round(self) -> Snapshot | None:
        """Read and write once. Return the snapshot if it needed no write."""
        snapshot = self.first_snapshot or self.reader.snapshot(
            self.number, self.job.commits, for_command=self.job.authorized is not None
        )
        self.first_snapshot = None
        self.failing.add(snapshot.report_comment.metadata.failing)
        policy = self.reader.contents.policy(snapshot.default_branch_sha, self.job.policy.variable)
        self.job = replace(self.job, policy=policy)
        snapshot = self._merge_bot.complete(snapshot, self.job)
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
        if merge and not writes and (result := self._merge(snapshot, merge)):
            self.job = replace(self.job, merges={**self.job.merges, merge.source: result})
        return None if writes or merge else snapshot

    def _merge(self, snapshot: Snapshot, merge: Merge) -> MergeResult | None:
        """Try to merge. None means that only a new read can tell whether a push has landed."""
        self.merged = True
        if not (snapshot.stack and snapshot.stack.commits):
            return merging.merge(self.client, snapshot, merge, self.job.policy.settings)
        if self.pushes:
            self.client.sleep(len(self.pushes))
        self.pushes.append(landing.land(self.client.runner, snapshot))
        if self.pushes[-1].retry and len(self.pushes) < _PUSHES:
            return None
        return next((result for result in self.pushes if result.accepted), self.pushes[-1])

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
        if isinstance(write, SetStatus) and status_data_of(write.status).state != "pending":
            self.gave_verdict = True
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
