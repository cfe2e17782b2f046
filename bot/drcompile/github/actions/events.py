"""Reads the event that started a workflow run, keeping only what the gate needs."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from drcompile.errors import UserError
from drcompile.github.actions.runner import Runner

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class CommentEvent:
    """A new comment on a pull request or an issue."""

    number: int
    comment: int
    by: str
    body: str = field(repr=False)
    at: int


@dataclass(frozen=True)
class PullRequestEvent:
    """Something happened to a pull request from this branch. The event does not say what."""

    owner: str
    branch: str
    commit: str


@dataclass(frozen=True)
class CheckEvent:
    """Another service's check of this commit has ended."""

    commit: str


@dataclass(frozen=True)
class MergeGroupEvent:
    """The merge queue made a commit that needs a status."""

    commit: str
    ref: str
    parent: str


@dataclass(frozen=True)
class RefreshEvent:
    """A reason to check all open pull requests: a schedule, a manual run or a push."""

    since: str | None = None
    """For a push, the tip of the branch before it."""


Event = CommentEvent | PullRequestEvent | CheckEvent | MergeGroupEvent | RefreshEvent


def read_event(runner: Runner) -> Event | None:
    """Return the job's event, or None if the gate ignores it."""
    name = runner.need("GITHUB_EVENT_NAME")
    if name in ("schedule", "workflow_dispatch"):
        logger.debug("Read the %s event as a refresh", name)
        return RefreshEvent()
    if name not in _READERS:
        raise UserError(
            f"The action does not run on {name}, where a pull request could change the workflow. "
            "Use the triggers that `drcompile init` writes."
        )
    return _read(runner, name, _READERS[name])


def read_issue_comment(runner: Runner) -> CommentEvent | None:
    """Return the job's event if it is a new comment on an issue that is not a pull request."""
    if runner.need("GITHUB_EVENT_NAME") != "issue_comment":
        return None
    return _read(runner, "issue_comment", partial(_comment_event, on_pull=False))


def _read(runner: Runner, name: str, reader: Callable[[Any], T]) -> T:
    try:
        event = reader(runner.payload())
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"The {name} event lacks {error}. Re-run the job.") from None
    logger.debug("Read the %s event as %r", name, event)
    return event


def _comment_event(payload: Any, on_pull: bool = True) -> CommentEvent | None:
    issue, comment = payload["issue"], payload["comment"]
    elsewhere = bool(issue.get("pull_request")) != on_pull
    if payload["action"] != "created" or elsewhere or not comment["user"]:
        return None
    at = int(datetime.fromisoformat(comment["created_at"]).timestamp())
    return CommentEvent(
        issue["number"], comment["id"], comment["user"]["login"], comment["body"], at
    )


def _workflow_run_event(payload: Any) -> Event | None:
    run = payload["workflow_run"]
    if run["event"] == "schedule":
        return RefreshEvent()
    if not run["head_repository"] or not run["head_branch"]:
        return None
    owner = run["head_repository"]["full_name"].partition("/")[0]
    return PullRequestEvent(owner, run["head_branch"], run["head_sha"])


def _merge_group_event(payload: Any) -> Event | None:
    group = payload["merge_group"]
    return MergeGroupEvent(group["head_sha"], group["head_ref"], group["base_sha"])


_READERS: dict[str, Callable[[Any], Event | None]] = {
    "issue_comment": _comment_event,
    "workflow_run": _workflow_run_event,
    "check_suite": lambda payload: CheckEvent(payload["check_suite"]["head_sha"]),
    "status": lambda payload: CheckEvent(payload["sha"]),
    "merge_group": _merge_group_event,
    "push": lambda payload: RefreshEvent(payload.get("before")),
}
