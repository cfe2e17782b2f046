"""Carries out `revert`: opens it, tells each author, and has it measured."""

from dataclasses import replace

from drcompile.gate.commands.command_types import BenchmarkCommand, RevertCommand
from drcompile.gate.reconcile.inputs import AuthorizedCommand
from drcompile.gate.state import comment_data, gate_state, merge_state
from drcompile.gate.state.log import RevertOpened, log_description
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.merge_bot.reverting import Revert, RevertError, open_revert
from drcompile.github.session import Session
from drcompile.github.sync.pull_request import sync_pull_request
from drcompile.render.markdown.merge_bot import reverts

# The reason is stored in a status's link, where a byte can take three characters.
_REASON_BYTES = 400


def revert(
    session: Session, snapshot: Snapshot, authorized: AuthorizedCommand, command: RevertCommand
) -> Snapshot | None:
    """Revert a merged pull request. Return the revert's snapshot if this job is to measure it."""
    client, reader, pull = session.client, session.reader, snapshot.pull

    def reply(text: str) -> None:
        job = replace(session.job, replies={authorized.source: text})
        sync_pull_request(client, reader, pull.number, job)

    try:
        made = open_revert(session, snapshot, command, authorized.by)
    except RevertError as error:
        reply(reverts.failed(str(error)))
        return None
    logged = merge_state.last_revert(snapshot.logs[pull.head].entries, pull.number)
    if logged and logged.revert == made.pull.number and logged.source != authorized.source:
        reply(reverts.already(made.pull.number, made.pull.merged))
        return None
    # The pull request that was asked goes last: once it has its entry, nothing is left to repeat.
    for each in reversed(made.undoes):
        entry = _entry(session, each, made, authorized, command)
        sync_pull_request(client, reader, each.pull.number, replace(session.job, revert=entry))
    return _start_run(session, made.pull.number, authorized)


def _entry(
    session: Session,
    undone: Snapshot,
    made: Revert,
    authorized: AuthorizedCommand,
    command: RevertCommand,
) -> RevertOpened | None:
    reason = comment_data.stored_reason(command.reason).encode(errors="replace")
    if undone.landed_as is None:
        return None
    return RevertOpened(
        text=log_description(reverts.logged(made.pull.number)),
        url=session.runner.run_url,
        pull=undone.pull.number,
        base_key=undone.base_key,
        commit=undone.landed_as,
        revert=made.pull.number,
        by=authorized.by,
        kind=command.kind,
        source=authorized.source,
        reason=reason[:_REASON_BYTES].decode(errors="ignore"),
    )


def _start_run(session: Session, number: int, authorized: AuthorizedCommand) -> Snapshot | None:
    """A pull request that the default token opens starts no workflow, so this one measures it."""
    client, reader = session.client, session.reader
    last = sync_pull_request(client, reader, number, session.job).last
    state = gate_state.state_of(last.logs[last.pull.head].entries, number)
    if not last.pull.open or state is None or state.phase != "waiting":
        return None
    asked = replace(
        authorized, command=BenchmarkCommand(), head=last.pull.head, base_key=last.base_key
    )
    job = replace(session.job, may_start=True, authorized=asked)
    return sync_pull_request(client, reader, number, job).to_measure
