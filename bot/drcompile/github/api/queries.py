"""The GraphQL queries that read the repository and its pull requests, and their answers as values.

One of these takes the place of up to eight REST requests, and draws on a rate limit of its own.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drcompile.gate.stale_statuses import OpenPull
from drcompile.gate.state import comment_data
from drcompile.gate.state.log import STATUS_CONTEXT, Status
from drcompile.gate.state.snapshot import OVERRIDE_LABEL, RUN_LABEL, Comment, Pull

_SYMLINK = 0o120000
_DEFAULT_BRANCH = """
fragment DefaultBranch on Repository {
  defaultBranchRef { name target { oid ... on Commit { tree { entries { name mode oid } } } } }
  pyproject: object(expression: "HEAD:pyproject.toml") { ... on Blob { text } }
}
"""
_PULL = """
fragment Pull on PullRequest {
  id
  number
  state
  author { __typename login }
  headRefOid
  headRefName
  headRepository { nameWithOwner pushedAt }
  headRepositoryOwner { login }
  isCrossRepository
  baseRefName
  baseRef { target { oid } }
  autoMergeRequest { enabledBy { __typename login } }
  labels(first: 100) { nodes { name } }
  commits(last: 1) { nodes { commit { oid tree { oid } } } }
  comments(first: 100) {
    pageInfo { hasNextPage }
    nodes { fullDatabaseId body author { __typename login } }
  }
  timelineItems(last: 1, itemTypes: [
    LABELED_EVENT, UNLABELED_EVENT, HEAD_REF_FORCE_PUSHED_EVENT, BASE_REF_CHANGED_EVENT,
    AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT
  ]) { nodes { ... on Node { id } } }
}
"""
REPOSITORY = f"""
query Repository($owner: String!, $name: String!) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{ ...DefaultBranch }}
}}
{_DEFAULT_BRANCH}"""
PULL = f"""
query OnePull($owner: String!, $name: String!, $number: Int!) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{
    ...DefaultBranch
    pullRequest(number: $number) {{ ...Pull }}
  }}
}}
{_DEFAULT_BRANCH}{_PULL}"""
PULLS_FROM_BRANCH = f"""
query PullsFromBranch($owner: String!, $name: String!, $branch: String!, $after: String) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{
    ...DefaultBranch
    pullRequests(states: OPEN, headRefName: $branch, first: 20, after: $after) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{ ...Pull }}
    }}
  }}
}}
{_DEFAULT_BRANCH}{_PULL}"""
OPEN_PULLS = f"""
query OpenPulls($owner: String!, $name: String!, $size: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{
    runLabel: label(name: "{RUN_LABEL}") {{ name }}
    overrideLabel: label(name: "{OVERRIDE_LABEL}") {{ name }}
    pullRequests(
      states: OPEN, first: $size, after: $after, orderBy: {{field: UPDATED_AT, direction: DESC}}
    ) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{
        number
        headRefOid
        baseRefName
        labels(first: 100) {{ nodes {{ name }} }}
        commits(last: 1) {{
          nodes {{
            commit {{
              status {{ context(name: "{STATUS_CONTEXT}") {{ state description targetUrl }} }}
            }}
          }}
        }}
      }}
    }}
  }}
}}
"""


@dataclass(frozen=True)
class Repository:
    """The default branch, and the login that the token writes under."""

    bot: str
    default_branch: str
    tip: str
    pyproject: bytes | None
    """The tip's pyproject.toml, or None if the answer does not hold its exact bytes."""


@dataclass(frozen=True)
class PullRead:
    """What one query tells of a pull request."""

    pull: Pull
    head_owner: str | None
    target: str | None
    """The tip of the base branch, or None if that was deleted."""
    default_branch_sha: str
    comments: Sequence[Comment] | None
    """The bot's own, or None if the conversation has more than one page."""
    newest_event: str | None
    """The node id of the last event of a kind that the gate reads."""


def repository_of(answer: Any, is_app: bool) -> Repository:
    """Read the viewer and the default branch from an answer."""
    login, branch = answer["viewer"]["login"], answer["repository"]["defaultBranchRef"]
    text = (answer["repository"]["pyproject"] or {}).get("text")
    return Repository(
        _app_login(login) if is_app else login,
        branch["name"],
        branch["target"]["oid"],
        _exact_pyproject(text, branch["target"]["tree"]["entries"]),
    )


def _exact_pyproject(text: str | None, entries: Sequence[Any]) -> bytes | None:
    """Check the text by its git hash. GitHub may recode it, cut it, or take it from a newer tip."""
    if text is None:
        return None
    data = text.encode(errors="replace")
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    files = {(entry["name"], entry["oid"]) for entry in entries if entry["mode"] != _SYMLINK}
    return data if ("pyproject.toml", blob) in files else None


def pull_read_of(node: Any, repository: Repository) -> PullRead:
    """Read a pull request from an answer, which also described `repository`."""
    comments, events = node["comments"], node["timelineItems"]["nodes"]
    # The author is checked because anybody can paste a marker.
    own = [
        Comment(int(comment["fullDatabaseId"]), comment["body"])
        for comment in comments["nodes"]
        if _login(comment["author"]) == repository.bot and comment_data.key_of(comment["body"])
    ]
    return PullRead(
        _pull(node),
        head_owner=(node["headRepositoryOwner"] or {}).get("login"),
        # The pull request's own `baseRefOid` lags behind the branch.
        target=node["baseRef"] and node["baseRef"]["target"]["oid"],
        default_branch_sha=repository.tip,
        comments=None if comments["pageInfo"]["hasNextPage"] else sorted(own, key=lambda c: c.id),
        newest_event=events[-1]["id"] if events else None,
    )


def _pull(node: Any) -> Pull:
    source, auto_merge = node["headRepository"], node["autoMergeRequest"]
    pushed = source and source["pushedAt"]
    trees = {each["commit"]["oid"]: each["commit"]["tree"] for each in node["commits"]["nodes"]}
    return Pull(
        number=node["number"],
        node_id=node["id"],
        author=_login(node["author"]),
        head=node["headRefOid"],
        head_branch=node["headRefName"],
        head_repository=source["nameWithOwner"] if source else None,
        base_branch=node["baseRefName"],
        fork=source is None or node["isCrossRepository"],
        open=node["state"] == "OPEN",
        merged=node["state"] == "MERGED",
        labels=_labels(node),
        pushed_at=int(datetime.fromisoformat(pushed).timestamp()) if pushed else None,
        auto_merge_by=_login(auto_merge["enabledBy"]) if auto_merge else None,
        head_tree=trees.get(node["headRefOid"], {}).get("oid"),
    )


def open_pull_of(node: Any, default_url: str) -> OpenPull:
    """Read one of `OPEN_PULLS`. A status without a link gets `default_url`."""
    commits = node["commits"]["nodes"]
    context = ((commits[0]["commit"]["status"] if commits else None) or {}).get("context")
    status = context and Status(
        STATUS_CONTEXT,
        context["state"].lower(),
        context["description"] or "",
        context["targetUrl"] or default_url,
    )
    return OpenPull(node["number"], node["headRefOid"], node["baseRefName"], _labels(node), status)


def missing_labels_of(answer: Any) -> list[str]:
    """Return the gate's labels that the repository lacks, by an answer to `OPEN_PULLS`."""
    aliases = {RUN_LABEL: "runLabel", OVERRIDE_LABEL: "overrideLabel"}
    return [name for name, alias in aliases.items() if answer["repository"][alias] is None]


def _labels(node: Any) -> frozenset[str]:
    return frozenset(label["name"].lower() for label in node["labels"]["nodes"])


def _login(actor: Any) -> str:
    """Return a login as REST writes it, or GitHub's name for a deleted account."""
    if actor is None:
        return "ghost"
    return _app_login(actor["login"]) if actor["__typename"] == "Bot" else str(actor["login"])


def _app_login(login: str) -> str:
    """Add the suffix that tells an app from a person of the same name."""
    return f"{login.removesuffix('[bot]')}[bot]"
