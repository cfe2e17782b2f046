"""Makes the writes that the gate asks for."""

import logging
from collections.abc import Iterable
from functools import partial

from drcompile.errors import UserError
from drcompile.gate.reconcile.writes import (
    AppendLog,
    CancelRun,
    DeleteComment,
    LeaveQueue,
    SetLabel,
    SetOpen,
    SetStatus,
    StopAutoMerge,
    UpsertComment,
    Write,
)
from drcompile.gate.state import links
from drcompile.gate.state.log import Status, to_status
from drcompile.gate.state.snapshot import OVERRIDE_LABEL, RUN_LABEL, Pull
from drcompile.github.actions.runner import log
from drcompile.github.api.client import GitHubClient, PermanentError

logger = logging.getLogger(__name__)

_LABELS = {
    RUN_LABEL: ("1d76db", "Dr. Compile measures this now, and on every push"),
    OVERRIDE_LABEL: ("d93f0b", "Dr. Compile's result is accepted as it stands"),
}
_STOP_AUTO_MERGE = """
mutation($pull: ID!) {
  disablePullRequestAutoMerge(input: {pullRequestId: $pull}) { clientMutationId }
}
"""
_LEAVE_QUEUE = """
mutation($pull: ID!) { dequeuePullRequest(input: {id: $pull}) { clientMutationId } }
"""


def apply(client: GitHubClient, pull: Pull, write: Write) -> None:
    """Make one write, without retrying: the sync loop reads again before another try."""
    logger.debug("#%d: %s", pull.number, _describe(write))
    issue = client.repo.get_issue(pull.number)
    match write:
        case AppendLog(commit, entry):
            _set_with_data(client, commit, to_status(entry))
        case SetStatus(commit, status):
            _set_with_data(client, commit, status)
            log(f"{commit[:7]} is {status.state}: {status.description}")
        case UpsertComment(body=body, id=None):
            issue.create_comment(body)
        case UpsertComment(body=body, id=int(comment)):
            issue.get_comment(comment).edit(body)
        case DeleteComment(comment):
            issue.get_comment(comment).delete()
        case SetLabel(name, on=True):
            issue.add_to_labels(name)
        case SetLabel(name):
            issue.remove_from_labels(name)
        case StopAutoMerge():
            client.graphql(_STOP_AUTO_MERGE, pull=pull.node_id)
        case LeaveQueue():
            client.graphql(_LEAVE_QUEUE, pull=pull.node_id)
        case SetOpen(is_open):
            client.repo.get_pull(pull.number).edit(state="open" if is_open else "closed")
        case CancelRun(run):
            _cancel(client, run)


def _cancel(client: GitHubClient, run: int) -> None:
    """Cancel a workflow run, or say why not. A failure must not cost the status or the next run."""
    url = f"{client.repo.url}/actions/runs/{run}/cancel"
    try:
        # PyGithub's own `cancel` hides why GitHub refused.
        client.retry(lambda: client.repo.requester.requestJsonAndCheck("POST", url))
        log(f"Cancelled run {run}, which is no longer needed.")
    except UserError as error:
        status = error.status if isinstance(error, PermanentError) else None
        if status == 403:
            log(
                f"Run {run} is no longer needed, but this token cannot cancel it. The plan job "
                "needs `actions: write` for that, which `drcompile init --update` adds."
            )
        elif status not in (404, 409):  # It has ended already.
            log(f"Could not cancel run {run}, which is no longer needed. {error}", "warning")


def _describe(write: Write) -> str:
    """Name a write for the debug log, leaving out text that a pull request could have chosen."""
    match write:
        case AppendLog(commit, entry):
            return f"log {type(entry).__name__} on {commit[:7]}"
        case SetStatus(commit, status):
            return f"set the status of {commit[:7]} to {status.state}"
        case UpsertComment(key=key):
            return f"write the comment {key}"
    return repr(write)


def set_status(client: GitHubClient, commit: str, status: Status) -> str:
    """Set a commit status, and return its link as GitHub has stored it."""
    created = client.repo.get_commit(commit).create_status(
        status.state, status.url, status.description, status.context
    )
    client.last_status_ids[commit] = created.id
    return created.target_url or ""


def _set_with_data(client: GitHubClient, commit: str, status: Status) -> None:
    """Set a status and check its link's fragment, which GitHub does not promise to keep."""
    stored = set_status(client, commit, status)
    if links.read(stored)[1:] != links.read(status.url)[1:]:
        raise UserError(
            f'GitHub stored the link of a status as "{stored}", and not as "{status.url}". The '
            "gate keeps its log after the #, and cannot work without it. Report this to "
            "Dr. Compile, and meanwhile set the repository variable DRCOMPILE_MODE to off."
        )


def create_labels(client: GitHubClient, names: Iterable[str]) -> None:
    """Create these labels of the gate's in the repository."""
    for name in names:
        try:
            client.retry(partial(client.repo.create_label, name, *_LABELS[name]))
        except PermanentError as error:
            if error.status != 422:  # Another job has just made it.
                raise
