"""Cancels a run whose result nobody needs, after a push or when its pull request is closed."""

from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.reconcile.writes import CancelRun
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import RunStarted, RunSuperseded
from drcompile.gate.state.snapshot import Snapshot
from drcompile.render.markdown import messages


def reconcile(pending: PendingWrites) -> None:
    """Log each run that the pull request has left behind as superseded, and cancel it."""
    snapshot, job = pending.snapshot, pending.job
    # A merged pull request keeps its run, as the result says what an override cost.
    if not job.may_cancel or snapshot.merged or _may_have_landed(snapshot):
        return
    for commit in sorted(
        {pending.head, snapshot.report_comment.metadata.measuring or pending.head}
    ):
        run = pending.run_under_way(commit)
        if run is None or _is_needed(pending, commit, run):
            continue
        fields = pending.entry_fields(messages.SUPERSEDED)
        pending.append(commit, RunSuperseded(**fields, run=run.run, attempt=run.attempt))
        # A copy stands for another commit's run. A job's own number means an earlier attempt.
        if not run.reused_from and run.run != job.run:
            pending.writes.append(CancelRun(run.run))


def _may_have_landed(snapshot: Snapshot) -> bool:
    """The push that lands a stack closes its pull requests before any log says why."""
    stack, pull = snapshot.stack, snapshot.pull
    if pull.open or stack is None:
        return False
    return stack.may_recover or any(landing.head == pull.head for landing in stack.landings)


def _is_needed(pending: PendingWrites, commit: str, run: RunStarted) -> bool:
    """Whether this pull request still waits for the run, or another may."""
    pull, awaited = pending.snapshot.pull, pending.run_under_way(pending.head)
    if pull.open and awaited and (awaited.run, awaited.attempt) == (run.run, run.attempt):
        return True
    others = {
        run.pull,
        *pending.snapshot.logs[commit].shared_with,
        *gate_state.awaited_by(pending.log(commit)),
    }
    return others != {pull.number}
