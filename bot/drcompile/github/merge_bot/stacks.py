"""Reads the pull requests below one, and finds those above it that need to hear of a change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from drcompile.errors import UserError
from drcompile.gate.merge_bot import conventions
from drcompile.gate.merge_bot.conventions import MAX_LAYERS
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.api.client import GitHubClient, PermanentError
from drcompile.github.api.queries import open_pull_of
from drcompile.github.merge_bot import queries
from drcompile.models.stack import Layer, Stack
from drcompile.render.markdown.merge_bot import replies


def read_stack(client: GitHubClient, snapshot: Snapshot) -> Stack | None:
    """Read what a pull request is stacked on. A failure to read it is in the result."""
    pull = snapshot.pull
    orig = None if pull.fork else conventions.orig_branch(pull.head_branch)
    try:
        if orig and not pull.merged:
            return _ghstack(client, snapshot, orig)
        return _plain(client, snapshot) if pull.open else None
    except UserError as error:
        problem, may_recover = (
            replies.unread_stack(str(error)),
            not isinstance(error, PermanentError),
        )
        return Stack(snapshot.default_branch, problem=problem, may_recover=may_recover)


def _plain(client: GitHubClient, snapshot: Snapshot) -> Stack | None:
    """Follow base branches down, for as long as each is a pull request's own branch."""
    below: list[Layer] = []
    branch, seen = snapshot.pull.base_branch, {snapshot.default_branch}
    if not snapshot.pull.fork:
        seen.add(snapshot.pull.head_branch)
    while branch not in seen and len(below) < MAX_LAYERS:
        seen.add(branch)
        found = client.query(queries.PARENT, branch=branch, ref=f"refs/heads/{branch}")
        ref, pulls = found["repository"]["ref"], found["repository"]["pullRequests"]["nodes"]
        # A branch that has moved on since it was merged or closed has a life of its own.
        tip = ref and ref["target"]["oid"]
        own = [x for x in pulls if x["state"] == "OPEN" or x["headRefOid"] == tip]
        own = [x for x in own if not x["isCrossRepository"]]
        if not own or queries.takes_only_pull_requests(ref):
            break
        below.insert(0, queries.layer_of(own[-1], snapshot.bot))
        branch = own[-1]["baseRefName"]
    return Stack(branch, below) if below else None


def _ghstack(client: GitHubClient, snapshot: Snapshot, orig: str) -> Stack:
    trunk = snapshot.default_branch
    found = client.query(queries.GHSTACK, orig=f"refs/heads/{orig}", trunk=trunk)["repository"]
    tip = found["defaultBranchRef"]["target"]["oid"]
    stack = Stack(trunk, tip=tip, landings=queries.landings_of(found))
    height = found["orig"]["compare"]["behindBy"] if found["orig"] else 0
    if height > MAX_LAYERS:
        return replace(stack, problem=replies.too_tall(MAX_LAYERS))
    commits = []
    for node in found["orig"]["target"]["history"]["nodes"][:height][::-1] if height else ():
        if (commit := queries.stack_commit_of(node)) is None:
            return replace(stack, problem=replies.not_from_ghstack(node["oid"]))
        commits.append(commit)
    numbers = [commit.pull for commit in commits]
    if numbers[-1:] != [snapshot.pull.number] or len(set(numbers)) < len(numbers):
        return replace(stack, problem=replies.NO_ORIG)
    below = [queries.layer_of(node, snapshot.bot) for node in _layers(client, numbers[:-1])]
    return replace(stack, below=below, commits=commits)


def _layers(client: GitHubClient, numbers: Sequence[int]) -> list[Any]:
    found = client.query(queries.layers_query(numbers))["repository"] if numbers else {}
    return list(found.values())


def ghstack_above(client: GitHubClient, snapshot: Snapshot, *, only_merging: bool) -> list[int]:
    """The open pull requests that ghstack lists above this one, lowest first."""
    nodes = (x for x in _layers(client, snapshot.pull.listed_above) if x["state"] == "OPEN")
    pulls = (open_pull_of(node, "") for node in nodes)
    return [x.number for x in pulls if conventions.MERGING in x.labels or not only_merging]
