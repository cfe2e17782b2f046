"""Whether a request to merge can go ahead, has to wait, or has failed."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from drcompile.gate.merge_bot import conventions
from drcompile.gate.policy import Policy
from drcompile.gate.state import gate_state, merge_state
from drcompile.gate.state.log import STATUS_CONTEXT, MergeRequested
from drcompile.gate.state.snapshot import Snapshot
from drcompile.models.checks import Failure
from drcompile.models.stack import MergeRules
from drcompile.render.markdown.merge_bot import replies

# Each takes seven characters of a status's link.
MAX_IGNORED = 150


@dataclass
class Readiness:
    """What is in a merge's way, as Markdown. With nothing in either list, it goes ahead."""

    obstacles: list[str] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)


def to_land(snapshot: Snapshot) -> list[Snapshot]:
    """The pull requests that a merge would land, lowest first."""
    return [*(lower for lower in snapshot.below if not lower.merged), snapshot]


def heads_digest(snapshot: Snapshot) -> str:
    """Hash the heads of the pull requests below, so that a push to one withdraws the request."""
    heads = [lower.pull.head for lower in snapshot.below]
    return hashlib.sha256(" ".join(heads).encode()).hexdigest()[:16] if heads else ""


def failing_at(snapshot: Snapshot, time: int) -> list[str]:
    """The keys of the checks that `merge -i` is to ignore. Its job may start minutes later."""
    return sorted(
        {
            _key(each, failure)
            for each in to_land(snapshot)
            for failure in (each.others.failures if each.others else ())
            if failure.reason != "passed_on_retry" and failure.check.ended <= time
        }
    )


def new_failures(snapshot: Snapshot, request: MergeRequested) -> list[Failure]:
    """The new failures that the request does not ignore."""
    failures, ignored = snapshot.others.new if snapshot.others else [], request.ignored.split(".")
    return [failure for failure in failures if _key(snapshot, failure) not in ignored]


def _key(snapshot: Snapshot, failure: Failure) -> str:
    return hashlib.sha256(f"{snapshot.pull.number} {failure.check.name}".encode()).hexdigest()[:6]


def readiness(snapshot: Snapshot, request: MergeRequested, policy: Policy) -> Readiness:
    """Judge everything but the pull request's own status `drcompile`."""
    found = Readiness(list(_stack_obstacles(snapshot, policy)))
    if found.obstacles or not policy.settings.other_checks:
        return found
    for each in to_land(snapshot):
        where = None if each is snapshot else each.pull.number
        rules = each.rules or MergeRules()
        if where:
            _judge_verdict(found, each, request, policy)
        found.obstacles += _review_obstacles(each, rules, where)
        if not request.forced:
            _judge_checks(found, each, rules, request, where)
    return Readiness(*(list(dict.fromkeys(each)) for each in (found.obstacles, found.awaited)))


def _stack_obstacles(snapshot: Snapshot, policy: Policy) -> Iterator[str]:
    stack, pull = snapshot.stack, snapshot.pull
    if conventions.orig_branch(pull.head_branch) and not policy.settings.other_checks:
        yield replies.GHSTACK
    elif conventions.orig_branch(pull.head_branch) and pull.fork:
        yield replies.GHSTACK_FORK
    elif stack and stack.problem:
        yield stack.problem
    elif stack and not stack.commits:
        parent = stack.below[-1]
        yield replies.into_parent(parent, stack.trunk)
    elif stack:
        by_number = {each.pull.number: each for each in to_land(snapshot)}
        for commit in stack.commits:
            if not (each := by_number.get(commit.pull)):
                continue
            trees = each.comparison.merge_base_tree, each.pull.head_tree
            if not each.pull.open:
                yield replies.closed_below(commit.pull)
            elif each.pull.fork or trees != (commit.parent_tree, commit.tree):
                yield replies.out_of_step(commit.pull)


def _judge_verdict(
    found: Readiness, lower: Snapshot, request: MergeRequested, policy: Policy
) -> None:
    """Each pull request of a stack needs its own green status, or its own override."""
    number, log = lower.pull.number, lower.logs[lower.pull.head]
    status = gate_state.required_status(log.entries, {number, *log.shared_with}, policy)
    state, mention = gate_state.state_of(log.entries, number), policy.settings.mention
    if merge_state.is_cancelled(request, log.entries, number):
        found.obstacles.append(replies.cancelled_below(number))
    if status and status.state == "success":
        return
    if status and (status.state != "pending" or request.forced):
        found.obstacles.append(replies.not_green_below(number, status.description, mention))
    elif state and state.phase == "running":
        found.awaited.append(replies.benchmarks_of(number))
    else:
        found.awaited.append(replies.unmeasured_below(number, mention))


def _review_obstacles(snapshot: Snapshot, rules: MergeRules, where: int | None) -> Iterator[str]:
    if rules.unread:
        yield replies.cannot_read("the reviews and the branch's rules", rules)
    if rules.hidden:
        yield replies.HIDDEN_RULES
    if rules.changes_requested_by:
        yield replies.changes_requested(rules.changes_requested_by, where)
    if snapshot.pull.draft:
        yield replies.is_draft(where)
    # A token that may bypass the rules would not be stopped by GitHub.
    if rules.approvals < rules.approvals_needed:
        yield replies.needs_approval(rules.approvals, rules.approvals_needed, where)
    elif rules.review_required:
        yield replies.NEEDS_REVIEW
    if rules.needs_code_owners and conventions.orig_branch(snapshot.pull.head_branch):
        yield replies.CODE_OWNERS


def _judge_checks(
    found: Readiness,
    snapshot: Snapshot,
    rules: MergeRules,
    request: MergeRequested,
    where: int | None,
) -> None:
    assert snapshot.others
    others = snapshot.others
    if others.unread:
        found.obstacles.append(replies.cannot_read("the other checks", others))
        return
    if new := new_failures(snapshot, request):
        found.obstacles.append(replies.new_failures(new, where))
    # GitHub would refuse to merge while a required check runs, even a quarantined one.
    required = [check for check in others.checks if check.context in rules.required_checks]
    if others.pending or any(check.state == "pending" for check in required):
        found.awaited.append(replies.pending_checks(where, others.pending))
    if missing := _not_started(rules.required_checks, [check.context for check in required]):
        found.awaited.append(replies.not_started(missing, where))


def _not_started(required: frozenset[str], started: Sequence[str]) -> list[str]:
    return sorted(required - {*started, STATUS_CONTEXT})
