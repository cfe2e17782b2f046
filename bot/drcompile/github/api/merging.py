"""Merges a commit: at once if GitHub allows, or else through its merge queue or auto-merge."""

import logging
import re

import tenacity

from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.state.snapshot import Pull
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.render.markdown import messages

logger = logging.getLogger(__name__)

_MERGE_STATE = """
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
# GitHub needs a moment to notice a new status or base, and refuses in these words meanwhile.
_CATCHING_UP = re.compile(
    "Base branch was modified|already in progress|in (clean|unstable) status|drcompile"
)


def merge(client: GitHubClient, bot: str, pull: Pull, commit: str, method: str) -> MergeResult:
    """Merge the commit, trying again while GitHub has yet to notice a new status or base."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda result: result.retry),
        wait=tenacity.wait_incrementing(start=5, increment=10),
        stop=tenacity.stop_after_attempt(3),
        sleep=client.sleep,
        before_sleep=tenacity.before_sleep_log(logger, logging.DEBUG),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(_try_merge, client, bot, pull, commit, method)


def _try_merge(client: GitHubClient, bot: str, pull: Pull, commit: str, method: str) -> MergeResult:
    """Make one attempt. It reads first, so it is safe to repeat after a lost response."""
    state = client.retry(lambda: client.graphql(_MERGE_STATE, pull=pull.node_id))["node"]
    if state["merged"]:
        return MergeResult(True, messages.MERGED)
    if state["isInMergeQueue"]:
        return MergeResult(True, messages.MERGE_QUEUED)
    if state["isMergeQueueEnabled"] and bot == _DEFAULT_TOKEN:
        return MergeResult(False, messages.QUEUE_NEEDS_APP)
    try:
        with translate_errors():
            if state["isMergeQueueEnabled"]:
                client.graphql(_ENQUEUE, pull=pull.node_id, commit=commit)
                return MergeResult(True, messages.MERGE_QUEUED)
            client.repo.get_pull(pull.number).merge(merge_method=method, sha=commit)
            return MergeResult(True, messages.MERGED)
    except PermanentError as error:
        if error.status == 409:
            return MergeResult(False, messages.MOVED)
        if error.status in (403, 404):
            return _refused([error.reason], error.lacks_permission)
        return _auto_merge(client, pull, commit, method, error.reason)


def _auto_merge(
    client: GitHubClient, pull: Pull, commit: str, method: str, why: str
) -> MergeResult:
    try:
        if pull.auto_merge_by is None:
            with translate_errors():
                client.graphql(_AUTO_MERGE, pull=pull.node_id, commit=commit, method=method.upper())
    except PermanentError as error:
        return _refused([why, error.reason])
    return MergeResult(True, messages.AUTO_MERGE, auto_merge=True)


def _refused(reasons: list[str], lacks_permission: bool = False) -> MergeResult:
    retry = any(_CATCHING_UP.search(reason) for reason in reasons)
    return MergeResult(False, messages.merge_refused(reasons, lacks_permission), retry=retry)
