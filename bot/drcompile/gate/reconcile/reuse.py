"""Gives head the run of an earlier commit that had the same trees on both sides.

The comment only says where to look. The trees, the settings and the result come from that commit's
log.
"""

from drcompile.gate.reconcile.pending_writes import PendingWrites
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import (
    HeadSeen,
    RunAwaited,
    RunFinished,
    RunStarted,
    RunSuperseded,
)
from drcompile.render.markdown import messages


def reconcile(pending: PendingWrites) -> None:
    """Copy the earlier commit's run to head's log, while it is under way and when it ends."""
    snapshot, state = pending.snapshot, pending.state()
    if state is None:
        return
    current = None if isinstance(state.entry, HeadSeen) else state.entry
    if not gate_state.may_reuse(current):
        return
    if isinstance(current, RunStarted):
        _follow(pending, current)
    elif snapshot.pull.open and (source := snapshot.same_trees_commit):
        run = gate_state.run_of_trees(pending.log(source), snapshot.trees, snapshot.settings)
        alive = isinstance(run, RunStarted) and run.run not in snapshot.dead_runs
        if run and (alive or gate_state.is_conclusive(run)):
            _copy(pending, source, run, snapshot.base_key)


def _follow(pending: PendingWrites, awaited: RunStarted) -> None:
    """Pass on what has become of the run that head is waiting for, even an error."""
    source = awaited.reused_from
    if run := gate_state.run_of_trees(pending.log(source), awaited.trees, awaited.settings):
        _copy(pending, source, run, awaited.base_key)
    else:
        fields = pending.entry_fields(messages.SUPERSEDED)
        pending.append(
            pending.head, RunSuperseded(**fields, run=awaited.run, attempt=awaited.attempt)
        )


def _copy(
    pending: PendingWrites, source: str, run: RunStarted | RunFinished, base_key: str
) -> None:
    number, log = pending.snapshot.pull.number, pending.log(pending.head)
    known = {run.pull, *gate_state.awaited_by(pending.log(source))}
    if isinstance(run, RunStarted) and number not in known:
        pending.append(source, RunAwaited(**pending.entry_fields(messages.AWAITED)))
    copy = run.model_copy(update={"pull": number, "base_key": base_key, "reused_from": source})
    before, after = (
        gate_state.deciding_run(entries, base_key, run.settings) for entries in (log, [*log, copy])
    )
    # Pull requests that share head must not take turns to copy one run.
    if after == copy and (before is None or before.model_copy(update={"pull": number}) != copy):
        pending.append(pending.head, copy)
