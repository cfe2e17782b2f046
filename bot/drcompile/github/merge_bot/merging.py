"""Merges a commit: at once if GitHub allows, or else through its merge queue or auto-merge."""

import logging
import re

import tenacity

from drcompile.config import Settings
from drcompile.gate.reconcile.inputs import MergeResult
from drcompile.gate.reconcile.writes import Merge
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.render.markdown.merge_bot import replies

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
_A_RULE = re.compile("required|rule|protected|queue|review", re.IGNORECASE)


def merge(
    client: GitHubClient, snapshot: Snapshot, wanted: Merge, settings: Settings
) -> MergeResult:
    """Merge the commit, trying again while GitHub has yet to notice a new status or base."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda result: result.retry),
        wait=tenacity.wait_incrementing(start=5, increment=10),
        stop=tenacity.stop_after_attempt(3),
        sleep=client.sleep,
        before_sleep=tenacity.before_sleep_log(logger, logging.DEBUG),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    return retrying(_try_merge, client, snapshot, wanted, settings)


def _try_merge(
    client: GitHubClient, snapshot: Snapshot, wanted: Merge, settings: Settings
) -> MergeResult:
    """Make one attempt. It reads first, so it is safe to repeat after a lost response."""
    pull, commit = snapshot.pull, wanted.commit
    state = client.retry(lambda: client.graphql(_MERGE_STATE, pull=pull.node_id))["node"]
    at_once = wanted.forced and settings.other_checks
    queues = state["isMergeQueueEnabled"] and not at_once
    if state["merged"]:
        return MergeResult(True, replies.merged())
    if state["isInMergeQueue"] and not at_once:
        return MergeResult(True, replies.MERGE_QUEUED)
    if queues and snapshot.bot == _DEFAULT_TOKEN:
        return MergeResult(False, replies.QUEUE_NEEDS_APP)
    try:
        with translate_errors():
            if queues:
                client.graphql(_ENQUEUE, pull=pull.node_id, commit=commit)
                return MergeResult(True, replies.MERGE_QUEUED)
            client.repo.get_pull(pull.number).merge(merge_method=settings.merge, sha=commit)
            return MergeResult(True, replies.merged())
    except PermanentError as error:
        if error.status == 409:
            return MergeResult(False, replies.MOVED)
        if error.status in (403, 404):
            return _refused([error.reason], lacks_permission=error.lacks_permission)
        # Auto-merge heeds only the required checks, so it could go past a new failure.
        if settings.other_checks:
            return _refused([error.reason], by_rule=bool(_A_RULE.search(error.reason)))
        return _auto_merge(client, snapshot, commit, settings.merge, error.reason)


def _auto_merge(
    client: GitHubClient, snapshot: Snapshot, commit: str, method: str, why: str
) -> MergeResult:
    pull = snapshot.pull
    try:
        if pull.auto_merge_by is None:
            with translate_errors():
                client.graphql(_AUTO_MERGE, pull=pull.node_id, commit=commit, method=method.upper())
    except PermanentError as error:
        return _refused([why, error.reason])
    return MergeResult(True, replies.AUTO_MERGE, auto_merge=True)


def _refused(
    reasons: list[str], *, lacks_permission: bool = False, by_rule: bool = False
) -> MergeResult:
    retry = any(_CATCHING_UP.search(reason) for reason in reasons)
    text = replies.merge_refused(reasons, lacks_permission=lacks_permission, by_rule=by_rule)
    return MergeResult(False, text, retry=retry)
