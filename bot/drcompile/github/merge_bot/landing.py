"""Lands a stack of ghstack's by one push, so that all of it lands or none."""

from drcompile.errors import UserError
from drcompile.gate.merge_bot import conventions
from drcompile.gate.merge_bot.readiness import to_land
from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.actions.runner import Runner
from drcompile.github.merge_bot.scratch_repository import (
    ConflictError,
    ScratchRepository,
    scratch_repository,
)
from drcompile.models.stack import Stack, StackCommit
from drcompile.render.markdown.merge_bot import replies


def land(runner: Runner, snapshot: Snapshot) -> MergeResult:
    """Push the pull request and those below it onto the tip that the snapshot was read at.

    The push fails if that tip or a head has moved since. So repeating it cannot land twice.
    """
    assert snapshot.stack
    stack, pulls = snapshot.stack, {each.pull.number: each.pull for each in to_land(snapshot)}
    wanted = [stack.tip, *(x.commit for x in stack.commits), *(x.head for x in pulls.values())]
    pushed = {x.pull.number for x in snapshot.below if x.merged and not x.pull.merged}
    try:
        with scratch_repository(runner, wanted) as repo:
            tip = _pick_all(repo, stack, {n: pull.head for n, pull in pulls.items()}, pushed)
            if isinstance(tip, MergeResult):
                return tip
            unmoved = {pull.head_branch: (pull.head, pull.head) for pull in pulls.values()}
            refusal = repo.push({stack.trunk: (stack.tip, tip), **unmoved})
    except UserError as error:
        refusal = str(error)
    if refusal is None:
        return MergeResult(True, replies.landed(str(tip)), retry=True)
    return MergeResult(False, replies.push_refused(refusal), retry=True)


def _pick_all(
    repo: ScratchRepository, stack: Stack, heads: dict[int, str], pushed: set[int]
) -> str | MergeResult:
    """Return the new tip, with a commit for each of `heads`, or why there can be none.

    `pushed` are the pull requests below that the bot itself has landed.
    """
    tip = stack.tip
    for commit in stack.commits:
        before = repo.tree(tip)
        if commit.pull not in heads:
            if _is_missing(repo, commit, before, commit.pull in pushed):
                return MergeResult(False, replies.missing_below(commit.pull))
            continue
        try:
            tree = repo.apply(commit.parent_tree, commit.tree, before)
        except ConflictError as conflict:
            return MergeResult(False, replies.conflict(commit.pull, conflict.files))
        if tree == before:
            return MergeResult(False, replies.nothing_to_land(commit.pull))
        message = repo.git("log", "-1", "--format=%B", commit.commit)
        message = conventions.landing_message(message, commit.pull, heads[commit.pull])
        tip = repo.commit(tree, tip, message, author_of=commit.commit)
    return tip


def _is_missing(repo: ScratchRepository, merged: StackCommit, tree: str, pushed: bool) -> bool:
    """Whether a change that counts as merged is not there, as after GitHub's own button."""
    try:
        return repo.apply(merged.parent_tree, merged.tree, tree) != tree
    except ConflictError:
        return not pushed  # If it did land, later commits have edited it.
