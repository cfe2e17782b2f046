"""Merging one commit: at once if GitHub allows, else through its queue or its auto-merge."""

import re

from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.state.snapshot import Pull
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.render.markdown import messages

_STANDING = """
query($pull: ID!) {
  node(id: $pull) { ... on PullRequest { merged isMergeQueueEnabled isInMergeQueue } }
}
"""
_ENQUEUE = """
mutation($pull: ID!, $commit: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $pull, expectedHeadOid: $commit}) { clientMutationId }
}
"""
_AUTO_MERGE = """
mutation($pull: ID!, $commit: GitObjectID!, $method: PullRequestMergeMethod!) {
  enablePullRequestAutoMerge(
    input: {pullRequestId: $pull, expectedHeadOid: $commit, mergeMethod: $method}
  ) { clientMutationId }
}
"""
# What this login queues gets no merge_group event, and so holds up the queue until it times out.
_DEFAULT_TOKEN = "github-actions[bot]"
# GitHub needs a moment to take in a new status or base, and refuses in these words meanwhile.
_CATCHING_UP = re.compile(
    "Base branch was modified|already in progress|in (clean|unstable) status|drcompile"
)
_PAUSES = (5, 15)


def merge(line: GitHubClient, bot: str, pull: Pull, commit: str, method: str) -> MergeResult:
    for pause in _PAUSES:
        attempt = _try(line, bot, pull, commit, method)
        if not attempt.retry:
            return attempt
        line.sleep(pause)
    return _try(line, bot, pull, commit, method)


def _try(line: GitHubClient, bot: str, pull: Pull, commit: str, method: str) -> MergeResult:
    """Looks before it writes, so it can be repeated after a try whose answer was lost."""
    standing = line.retry(lambda: line.graphql(_STANDING, pull=pull.node_id))["node"]
    if standing["merged"]:
        return MergeResult(True, messages.MERGED)
    if standing["isInMergeQueue"]:
        return MergeResult(True, messages.MERGE_QUEUED)
    if standing["isMergeQueueEnabled"] and bot == _DEFAULT_TOKEN:
        return MergeResult(False, messages.QUEUE_NEEDS_APP)
    try:
        with translate_errors():
            if standing["isMergeQueueEnabled"]:
                line.graphql(_ENQUEUE, pull=pull.node_id, commit=commit)
                return MergeResult(True, messages.MERGE_QUEUED)
            line.repo.get_pull(pull.number).merge(merge_method=method, sha=commit)
            return MergeResult(True, messages.MERGED)
    except PermanentError as error:
        if error.status == 409:
            return MergeResult(False, messages.MOVED)
        if error.status in (403, 404):
            return _refused([error.said], error.lacks_right)
        return _auto_merge(line, pull, commit, method, error.said)


def _auto_merge(line: GitHubClient, pull: Pull, commit: str, method: str, why: str) -> MergeResult:
    try:
        if pull.auto_merge_by is None:
            with translate_errors():
                line.graphql(_AUTO_MERGE, pull=pull.node_id, commit=commit, method=method.upper())
    except PermanentError as error:
        return _refused([why, error.said])
    return MergeResult(True, messages.AUTO_MERGE, auto_merge=True)


def _refused(reasons: list[str], lacks_right: bool = False) -> MergeResult:
    retry = any(_CATCHING_UP.search(reason) for reason in reasons)
    return MergeResult(False, messages.merge_refused(reasons, lacks_right), retry=retry)
