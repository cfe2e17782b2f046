"""The GraphQL queries that read the repository and its pull requests, and their answers as values.

One of these takes the place of up to eight REST requests, and draws on a rate limit of its own.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drcompile.gate.merge_bot.conventions import listed_above, orig_branch
from drcompile.gate.stale_statuses import OpenPull
from drcompile.gate.state import comment_data
from drcompile.gate.state.log import STATUS_CONTEXT, Status
from drcompile.gate.state.snapshot import OVERRIDE_LABEL, RUN_LABEL, Comment, Pull
from drcompile.github.api.check_queries import HEAD_FRAGMENTS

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
  title
  body
  isDraft
  isInMergeQueue
  author { __typename login }
  headRefOid
  headRefName
  headRepository { nameWithOwner pushedAt }
  headRepositoryOwner { login }
  isCrossRepository
  baseRefName
  baseRef { target { oid } }
  baseRefOid
  mergeCommit { oid parents(first: 1) { nodes { oid } } }
  oldest: commits(first: 1) {
    nodes { commit { message associatedPullRequests(first: 5) { nodes { closed ...Merged } } } }
  }
  retargets: timelineItems(last: 1, itemTypes: [
    BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT
  ]) {
    nodes {
      ... on BaseRefChangedEvent { previousRefName }
      ... on AutomaticBaseChangeSucceededEvent { oldBase }
    }
  }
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
_MERGED = "fragment Merged on PullRequest { number headRefOid baseRefName mergeCommit { oid } }"
REPOSITORY = f"""
query Repository($owner: String!, $name: String!) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{ ...DefaultBranch }}
}}
{_DEFAULT_BRANCH}"""
PULL = f"""
query OnePull(
  $owner: String!, $name: String!, $number: Int!,
  $branch: String, $hasBranch: Boolean!, $checks: Boolean!, $after: String
) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{
    ...DefaultBranch
    ...Quarantine @include(if: $checks)
    pullRequest(number: $number) {{
      ...Pull
      checked: commits(last: 1) @include(if: $checks) {{ nodes {{ commit {{ oid ...Checks }} }} }}
    }}
    above: pullRequests(baseRefName: $branch, states: OPEN, first: 10) @include(if: $hasBranch) {{
      nodes {{ number headRefName isCrossRepository }}
    }}
  }}
}}
{_DEFAULT_BRANCH}{_PULL}{_MERGED}{HEAD_FRAGMENTS}"""
MERGED_FROM_BRANCH = f"""
query MergedFromBranch($owner: String!, $name: String!, $branch: String!) {{
  repository(owner: $owner, name: $name) {{
    pullRequests(states: MERGED, headRefName: $branch, last: 3) {{ nodes {{ ...Merged }} }}
  }}
}}
{_MERGED}"""
PULLS_FROM_BRANCH = f"""
query PullsFromBranch(
  $owner: String!, $name: String!, $branch: String!, $states: [PullRequestState!], $after: String
) {{
  viewer {{ login }}
  repository(owner: $owner, name: $name) {{
    ...DefaultBranch
    pullRequests(states: $states, headRefName: $branch, first: 10, after: $after) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{ ...Pull }}
    }}
  }}
}}
{_DEFAULT_BRANCH}{_PULL}{_MERGED}"""
OPEN_PULL_FIELDS = f"""
  number
  headRefOid
  baseRefName
  labels(first: 100) {{ nodes {{ name }} }}
  commits(last: 1) {{
    nodes {{
      commit {{ status {{ context(name: "{STATUS_CONTEXT}") {{ state description targetUrl }} }} }}
    }}
  }}
"""
"""What `open_pull_of` reads."""
OPEN_PULLS = f"""
query OpenPulls($owner: String!, $name: String!, $size: Int!, $after: String) {{
  repository(owner: $owner, name: $name) {{
    runLabel: label(name: "{RUN_LABEL}") {{ name }}
    overrideLabel: label(name: "{OVERRIDE_LABEL}") {{ name }}
    pullRequests(
      states: OPEN, first: $size, after: $after, orderBy: {{field: UPDATED_AT, direction: DESC}}
    ) {{
      pageInfo {{ hasNextPage endCursor }}
      nodes {{ {OPEN_PULL_FIELDS} }}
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
class MergedPull:
    """A merged pull request, which another may have been stacked on."""

    number: int
    head: str
    base_branch: str
    merge_commit: str


@dataclass(frozen=True)
class PullRead:
    """What one query tells of a pull request."""

    pull: Pull
    head_owner: str | None
    target: str | None
    """The tip of the base branch, or None if that was deleted. After a merge, its tip before."""
    default_branch_sha: str
    comments: Sequence[Comment] | None
    """The bot's own, or None if the conversation has more than one page."""
    newest_event: str | None
    """The node id of the last event of a kind that the gate reads."""
    shares_commits_with: Sequence[MergedPull]
    """The merged pull requests that have its oldest commit."""
    former_base: str | None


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
    retargets = node["retargets"]["nodes"]
    return PullRead(
        _pull(node),
        head_owner=(node["headRepositoryOwner"] or {}).get("login"),
        target=_target(node),
        default_branch_sha=repository.tip,
        comments=None
        if comments["pageInfo"]["hasNextPage"]
        else own_comments(comments, repository.bot),
        newest_event=events[-1]["id"] if events else None,
        shares_commits_with=merged_pulls_of(_with_oldest_commit(node)),
        former_base=next((name for event in retargets for name in event.values()), None),
    )


def own_comments(comments: Any, bot: str) -> list[Comment]:
    """Read the bot's comments, oldest first. Anybody can paste a marker, so authors count."""
    own = [
        Comment(int(comment["fullDatabaseId"]), comment["body"])
        for comment in comments["nodes"]
        if _login(comment["author"]) == bot and comment_data.key_of(comment["body"])
    ]
    return sorted(own, key=lambda comment: comment.id)


def _with_oldest_commit(node: Any) -> list[Any]:
    """The pull requests that have this one's oldest commit."""
    found = (each["commit"]["associatedPullRequests"] for each in node["oldest"]["nodes"])
    return [pull for pulls in filter(None, found) for pull in pulls["nodes"]]


def merged_pulls_of(nodes: Sequence[Any]) -> list[MergedPull]:
    return [
        MergedPull(x["number"], x["headRefOid"], x["baseRefName"], x["mergeCommit"]["oid"])
        for x in nodes
        if x["mergeCommit"]
    ]


def _target(node: Any) -> str | None:
    if node["state"] != "MERGED":
        # The pull request's own `baseRefOid` lags behind the branch.
        return str(node["baseRef"]["target"]["oid"]) if node["baseRef"] else None
    merge = node["mergeCommit"]
    # A fast-forward makes no commit whose parent could tell.
    made = merge and merge["oid"] != node["headRefOid"]
    return str(merge["parents"]["nodes"][0]["oid"] if made else node["baseRefOid"])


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
        title=node["title"],
        draft=node["isDraft"],
        queued=node["isInMergeQueue"],
        merge_commit=(node["mergeCommit"] or {}).get("oid"),
        same_start=tuple(x["number"] for x in _with_oldest_commit(node) if not x["closed"]),
        first_message=next((each["commit"]["message"] for each in node["oldest"]["nodes"]), ""),
        listed_above=listed_above(node["body"]) if orig_branch(node["headRefName"]) else (),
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
