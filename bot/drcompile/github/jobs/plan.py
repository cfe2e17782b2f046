"""The plan job: act on an event, and say what is to be measured. It runs no pull request's code."""

import json
from dataclasses import replace

from drcompile.errors import UserError
from drcompile.gate import merge_queue
from drcompile.gate.commands.command_types import (
    RevertCommand,
    SelectionCommand,
)
from drcompile.gate.commands.handlers import Reply, handle_on_pull_request
from drcompile.gate.merge_bot.conventions import reverted_pulls
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import MergeRequested, RunStarted
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.actions.events import (
    CheckEvent,
    CommentEvent,
    Event,
    MergeGroupEvent,
    PullRequestEvent,
    RefreshEvent,
    read_event,
)
from drcompile.github.actions.runner import log
from drcompile.github.api import writer
from drcompile.github.session import Session
from drcompile.github.sync import comments
from drcompile.github.sync.open_pull_requests import sync_open_pull_requests
from drcompile.github.sync.pull_request import sync_pull_request
from drcompile.github.sync.revert import revert
from drcompile.models.job_plan import HistoryPlan, Plan


def plan_job(session: Session) -> None:
    """Handle the event, output a plan if it needs a run, then sweep the other pull requests."""
    event = read_event(session.runner)
    plan = handle_event(session, event)
    if session.policy.problem:
        log(session.policy.problem, "warning")
    if plan:
        log(f"Measuring #{plan.pull}: {plan.head[:7]} against {plan.base[:7]}.")
        write_job_outputs(session.at(plan.settings_commit), plan)
    try:
        if isinstance(event, RefreshEvent):
            sync_open_pull_requests(session, thorough=True, since=event.since)
        else:
            sync_open_pull_requests(session, thorough=False)
        writer.create_labels(session.client, session.reader.missing_labels)
    except UserError as error:
        if isinstance(event, RefreshEvent):
            raise
        log(f"The labels and the other pull requests were left as they are. {error}", "warning")


def handle_event(session: Session, event: Event | None) -> Plan | None:
    """Sync whatever the event is about, and return a plan if this workflow run is to measure."""
    match event:
        case CommentEvent():
            return _on_comment(session, event)
        case PullRequestEvent():
            return _on_pull_request(session, event)
        case CheckEvent():
            for number in sorted(session.reader.log(event.commit).shared_with):
                sync_pull_request(session.client, session.reader, number, session.job)
        case MergeGroupEvent():
            _on_merge_group(session, event)
    return None


def _on_comment(session: Session, event: CommentEvent) -> Plan | None:
    if (request := comments.read_command(session, event)) is None:
        return None
    reader = session.reader
    role = reader.role(event.by)
    snapshot = reader.snapshot(event.number, for_command=True)
    snapshot = reader.with_workflow_start_times(snapshot, event.at)
    session = session.at(snapshot.default_branch_sha)
    decision = handle_on_pull_request(request, role, snapshot, session.policy)
    comments.acknowledge(session, event, isinstance(decision, Reply) and decision.refused)
    # Even a refused command syncs the pull request, in case GitHub dropped an earlier event.
    job = replace(
        session.job, may_start=True, may_cancel=True, commits=frozenset({snapshot.pull.head})
    )
    if isinstance(decision, Reply):
        job = replace(job, replies={request.source: decision.text})
    elif isinstance(decision.command, RevertCommand):
        to_measure = revert(session, snapshot, decision, decision.command)
        return _plan(session, to_measure) if to_measure else None
    else:
        job = replace(job, authorized=decision)
    synced = sync_pull_request(session.client, reader, event.number, job, snapshot)
    if job.authorized and isinstance(job.authorized.command, SelectionCommand):
        return _plan(session, snapshot, job.authorized.command.patterns)
    return _plan(session, synced.to_measure) if synced.to_measure else None


def _on_pull_request(session: Session, event: PullRequestEvent) -> Plan | None:
    plan, reader = None, session.reader
    reads = reader.pulls_from(event.owner, event.branch)
    if not reads:
        _on_closed(session, event)
    # Each pull request from one branch sends its own event, so each gets its run.
    for read in reads:
        job = replace(session.job, may_start=plan is None, may_cancel=True)
        first = reader.complete(read) if read is reads[0] else None
        synced = sync_pull_request(session.client, reader, read.pull.number, job, first)
        if plan is None and synced.to_measure:
            plan = _plan(session, synced.to_measure)
    return plan


def _on_closed(session: Session, event: PullRequestEvent) -> None:
    """Sync those that were running or merging on the commit, share it, or are reverted by it."""
    found = session.reader.log(event.commit)
    merging = {entry.pull for entry in found.entries if isinstance(entry, MergeRequested)}
    reverted = reverted_pulls(event.branch) if event.owner == session.client.owner else ()
    started = {entry.pull for entry in found.entries if isinstance(entry, RunStarted)}
    states = {number: gate_state.state_of(found.entries, number) for number in started}
    running = {number for number, state in states.items() if state and state.phase == "running"}
    job = replace(session.job, may_cancel=True)
    for number in sorted(running.union(merging, reverted, found.shared_with)):
        sync_pull_request(session.client, session.reader, number, job)


def _on_merge_group(session: Session, event: MergeGroupEvent) -> None:
    states = {}
    for number in merge_queue.members(event.ref, event.parent, session.reader.queue_refs()):
        last = sync_pull_request(session.client, session.reader, number, session.job).last
        if not last.pull.merged:  # One that was ahead may have landed meanwhile.
            states[number] = gate_state.state_of(last.logs[last.pull.head].entries, number)
    status = merge_queue.queue_status(states, session.runner.run_url, session.policy)
    session.client.retry(lambda: writer.set_status(session.client, event.commit, status))


def _plan(session: Session, snapshot: Snapshot, patterns: tuple[str, ...] = ()) -> Plan:
    comparison = snapshot.comparison
    assert comparison.merge_base
    assert comparison.target
    settings = session.at(snapshot.default_branch_sha).policy.settings
    return Plan(
        pull=snapshot.pull.number,
        head=snapshot.pull.head,
        base=comparison.merge_base,
        target=comparison.target,
        settings_commit=snapshot.default_branch_sha,
        base_key=snapshot.base_key,
        fork=snapshot.pull.fork,
        patterns=patterns,
        directory=settings.directory,
        environments=tuple(settings.environment_names),
        shards=settings.shards,
        attempt=session.runner.attempt,
    )


def write_job_outputs(session: Session, plan: Plan | HistoryPlan) -> None:
    """Output the plan and the matrix of shards for the measure jobs."""
    runners = {}
    for number, job in plan.jobs.items():
        labels = session.policy.settings.of(job.environment).runs_on
        runners[f"{number}/{len(plan.jobs)}"] = labels[0] if len(labels) == 1 else labels
    distinct = list(dict.fromkeys(runners.values()))
    matrix: object = {"shard": list(runners), "runner": distinct}
    if len(distinct) > 1:
        matrix = {"include": [{"shard": shard, "runner": runners[shard]} for shard in runners]}
    session.runner.output("plan", plan.encode())
    session.runner.output("matrix", json.dumps(matrix))
