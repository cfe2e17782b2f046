"""Noting a new head, ending runs, and deciding when to start one."""

from drcompile import watched_paths
from drcompile.gate.reconcile.draft import PendingWrites
from drcompile.gate.reconcile.writes import AppendLog, SetLabel
from drcompile.gate.state import gate_state
from drcompile.gate.state.log import (
    HeadSeen,
    OverrideGranted,
    RunFinished,
    RunStarted,
    branch_digest,
    log_description,
)
from drcompile.gate.state.snapshot import RUN_LABEL, IssueEvent
from drcompile.render.markdown import messages


def log_head(draft: PendingWrites) -> None:
    pull, comparison, policy = draft.snapshot.pull, draft.snapshot.comparison, draft.job.policy
    closer = draft.snapshot.closer
    if watched_paths.skips(policy.settings, pull.base_branch):
        need, text = "nothing", messages.skipped_branch(pull.base_branch)
    elif policy.problem:
        need, text = "impossible", policy.problem
    elif comparison.merge_base is None:
        need, text = "impossible", messages.NO_MERGE_BASE
    elif closer.idle_pattern:
        need, text = "impossible", messages.idle_pattern(closer.idle_pattern)
    elif not (watched_paths.is_watched(policy.settings, comparison.files) or closer.watched):
        need, text = "nothing", messages.UNWATCHED
    else:
        commit = pull.head if pull.fork else None
        words = messages.outdated if is_outdated(draft) else messages.waiting
        need, text = "run", words(policy.settings.mention, commit)
    subject, settings, rules = draft.snapshot.subject, draft.snapshot.settings, policy.fingerprint
    seen = gate_state.last_seen(draft.log(pull.head), pull.number)
    if not seen or (seen.subject, seen.policy, seen.text) != (
        subject,
        rules,
        log_description(text),
    ):
        on = branch_digest(pull.base_branch)
        draft.append(
            pull.head, HeadSeen, text, need=need, settings=settings, policy=rules, branch=on
        )


def is_outdated(draft: PendingWrites) -> bool:
    """Whether head has had a run under other settings."""
    runs = gate_state.runs_of(draft.log(draft.head), draft.snapshot.subject)
    return any(run.settings != draft.snapshot.settings for run in runs)


def log_finished_runs(draft: PendingWrites) -> None:
    delivery = draft.job.delivery
    if delivery and delivery.fact not in draft.log(delivery.head):
        draft.steps.append(AppendLog(delivery.head, delivery.fact))
    verdict = draft.verdict()
    run = verdict and verdict.fact
    if isinstance(run, RunStarted) and run.run in draft.snapshot.dead_runs:
        fields = run.model_dump(exclude={"text"})
        draft.append(draft.head, RunFinished, messages.RUN_DIED, **fields, outcome="error")


def reconcile_label(draft: PendingWrites) -> IssueEvent | None:
    """The event that put on the label `benchmark`, if it counts. If not, the label comes off."""
    snapshot, job = draft.snapshot, draft.job
    event = snapshot.labelling(RUN_LABEL)
    # The bot never adds this label, so under its name it is the repository's own automation.
    if event is None or event.actor == snapshot.bot:
        return event
    if job.policy.may_ask(snapshot.roles[event.actor], event.actor == snapshot.pull.author):
        return event
    if job.policy.problem:  # Who may ask is not known, and nothing can be measured anyway.
        return None
    why = messages.lacks_role(event.actor, "Starting a run", "write")
    draft.reply(f"label-{event.id}", messages.label_removed(RUN_LABEL, why))
    draft.steps.append(SetLabel(RUN_LABEL, on=False))
    return None


def start(draft: PendingWrites, label: IssueEvent | None, standing: OverrideGranted | None) -> None:
    job = draft.job
    if not job.may_start or job.policy.problem or draft.snapshot.comparison.merge_base is None:
        return
    if _should_start(draft, label, standing):
        draft.append(
            draft.head,
            RunStarted,
            messages.RUNNING,
            run=job.run,
            attempt=job.attempt,
            settings=job.policy.digest,
        )


def _should_start(
    draft: PendingWrites, label: IssueEvent | None, standing: OverrideGranted | None
) -> bool:
    job, order, verdict = draft.job, draft.order, draft.verdict()
    assert verdict is not None
    run = None if isinstance(verdict.fact, HeadSeen) else verdict.fact
    rerun = run is not None and run.run == job.run and run.attempt < job.attempt
    if run:
        settled = verdict.stage in ("pass", "blocked")
        if settled or (verdict.stage == "running" and not rerun):
            return False
    if order and not order.reason and not order.patterns:
        return not order.merge or (verdict.state != "success" and job.policy.mode == "block")
    if order and order.patterns:
        return False  # One workflow run measures one thing.
    if run:
        # An error is tried again only when somebody asks: otherwise every event would.
        log = draft.snapshot.logs[draft.head]
        last = max((at for fact, at in log.entries if isinstance(fact, RunStarted)), default=0)
        return rerun or (label is not None and label.at > last)
    if label:
        return True
    automatic = job.policy.settings.auto and not draft.snapshot.pull.fork
    carrying = standing is not None and verdict.override is None
    return verdict.stage == "waiting" and (automatic or carrying)
