"""The event that started a workflow run, cut down to what the gate needs of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drcompile.errors import UserError
from drcompile.github.runner import Runner


@dataclass(frozen=True)
class Commented:
    pull: int
    comment: int
    by: str
    body: str
    at: int


@dataclass(frozen=True)
class Woken:
    """Something happened to a pull request from this branch. What, the API will tell."""

    owner: str
    branch: str


@dataclass(frozen=True)
class Queued:
    commit: str
    ref: str
    parent: str


@dataclass(frozen=True)
class Refresh:
    """Look over all open pull requests."""


Trigger = Commented | Woken | Queued | Refresh


def read_trigger(runner: Runner) -> Trigger | None:
    """None for an event that is none of the gate's business."""
    name = runner.need("GITHUB_EVENT_NAME")
    if name in ("schedule", "workflow_dispatch", "push"):
        return Refresh()
    if name not in _READERS:
        raise UserError(
            f"The action does not run on {name}, where a pull request could change the workflow. "
            "Use the triggers that `drcompile init` writes."
        )
    try:
        return _READERS[name](runner.payload())
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"The {name} event lacks {error}. Re-run the job.") from None


def _commented(payload: Any) -> Trigger | None:
    issue, comment = payload["issue"], payload["comment"]
    if payload["action"] != "created" or not issue.get("pull_request") or not comment["user"]:
        return None
    at = int(datetime.fromisoformat(comment["created_at"]).timestamp())
    return Commented(issue["number"], comment["id"], comment["user"]["login"], comment["body"], at)


def _woken(payload: Any) -> Trigger | None:
    run = payload["workflow_run"]
    if run["event"] == "schedule":
        return Refresh()
    if not run["head_repository"] or not run["head_branch"]:
        return None
    return Woken(run["head_repository"]["full_name"].partition("/")[0], run["head_branch"])


def _queued(payload: Any) -> Trigger | None:
    group = payload["merge_group"]
    return Queued(group["head_sha"], group["head_ref"], group["base_sha"])


_READERS = {"issue_comment": _commented, "workflow_run": _woken, "merge_group": _queued}
