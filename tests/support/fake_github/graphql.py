"""The few GraphQL operations, told apart by name. No schema checks these."""

import re

from tests.support.fake_github import payloads
from tests.support.fake_github.model import NAME, OWNER
from tests.support.fake_github.rest import Refusal

_RIGHTS = {
    "Repository": ("contents",),
    "OnePull": ("contents", "pull-requests"),
    "PullsFromBranch": ("contents", "pull-requests"),
    "OpenPulls": ("contents", "pull-requests", "statuses"),
}


def operation(query):
    named = re.match(r"\s*query (\w+)", query)
    return named and named[1]


def answer(call, rights, page_size):
    query, variables = call.body["query"], call.body["variables"]
    assert all(f"${name}:" in query for name in variables)
    try:
        cannot_write = "mutation" in query and rights.get("contents") != "write"
        if cannot_write or not rights.keys() >= set(_RIGHTS.get(operation(query), ())):
            raise Refusal("FORBIDDEN", "Resource not accessible by integration")
        return {"data": _data(call, query, variables, page_size)}
    except Refusal as refusal:
        return {"data": None, "errors": [{"type": refusal.status, "message": refusal.message}]}


def _data(call, query, variables, page_size):
    hub = call.hub
    if name := operation(query):
        fields = _repository(hub, name, variables, page_size)
        return {"viewer": {"login": call.by}, "repository": fields}
    pull = hub.pulls[int(variables["pull"].removeprefix("PR_"))]
    if "isMergeQueueEnabled" in query:
        fields = {"isMergeQueueEnabled": hub.has_merge_queue, "isInMergeQueue": pull.queued}
        return {"node": {"merged": pull.merged, **fields}}
    if "disablePullRequestAutoMerge" in query:
        pull.auto_merge_by = None
    elif variables["commit"] != pull.head:
        raise Refusal("UNPROCESSABLE", "Head sha didn't match expected head ref oid")
    elif "enqueuePullRequest" in query:
        assert not pull.queued, "queued twice"
        if hub.merge_obstacle:
            raise Refusal("UNPROCESSABLE", hub.merge_obstacle)
        hub.enqueue(pull)
    else:
        assert "enablePullRequestAutoMerge" in query
        assert variables["method"] in ("MERGE", "SQUASH", "REBASE")
        if not hub.allows_auto_merge:
            raise Refusal("UNPROCESSABLE", "Auto merge is not allowed for this repository")
        pull.auto_merge_by = call.by
    return {}


def _repository(hub, name, variables, page_size):
    assert (variables["owner"], variables["name"]) == (OWNER, NAME)
    pulls = [pull for pull in reversed(hub.pulls.values()) if pull.state == "open"]
    if name == "OpenPulls":
        size = min(variables["size"], page_size)
        aliases = {"runLabel": "benchmark", "overrideLabel": "benchmark -f"}
        labels = {key: {"name": n} if n in hub.labels else None for key, n in aliases.items()}
        page = _page(pulls, variables["after"], size, lambda pull: _open_pull(hub, pull))
        return labels | {"pullRequests": page}
    fields = _default_branch(hub)
    if name == "OnePull":
        if variables["number"] not in hub.pulls:
            raise Refusal("NOT_FOUND", "Could not resolve to a PullRequest")
        fields["pullRequest"] = _pull(hub, hub.pulls[variables["number"]], page_size)
    elif name == "PullsFromBranch":
        pulls = [pull for pull in pulls if pull.branch == variables["branch"]]
        fields["pullRequests"] = _page(
            pulls, variables["after"], min(20, page_size), lambda pull: _pull(hub, pull, page_size)
        )
    return fields


def _page(items, after, size, describe):
    start = int(after or 0)
    end = start + size
    nodes = [describe(item) for item in items[start:end]]
    return {"nodes": nodes, "pageInfo": {"hasNextPage": end < len(items), "endCursor": str(end)}}


def _default_branch(hub):
    tip = hub.branches["main"]
    entries = [
        {"name": path, "mode": int(mode, 8), "oid": oid}
        for mode, _, oid, path in hub.origin.entries(tip)
        if "/" not in path
    ]
    blob = next((each["oid"] for each in entries if each["name"] == "pyproject.toml"), None)
    return {
        "defaultBranchRef": {"name": "main", "target": {"oid": tip, "tree": {"entries": entries}}},
        "pyproject": blob and {"text": hub.alter_text(hub.origin.text(blob))},
    }


def _actor(login):
    """Unlike REST, GraphQL gives an app's login without its suffix."""
    return {"__typename": payloads.user(login)["type"], "login": login.removesuffix("[bot]")}


def _comment(comment):
    return {"fullDatabaseId": str(comment.id), "body": comment.body, "author": _actor(comment.by)}


def _labels(pull):
    return {"nodes": [{"name": name} for name in pull.labels]}


def _pull(hub, pull, page_size):
    target, pushed = hub.branches.get(pull.base), payloads.stamp(hub.pushed_at[pull.owner])
    commit = {"oid": pull.head, "tree": {"oid": hub.origin.tree(pull.head)}}
    events = [event for event in pull.events if event.kind != "subscribed"]
    return {
        "id": f"PR_{pull.number}",
        "number": pull.number,
        "state": "MERGED" if pull.merged else pull.state.upper(),
        "author": _actor(pull.author),
        "headRefOid": pull.head,
        "headRefName": pull.branch,
        "headRepository": {"nameWithOwner": f"{pull.owner}/{NAME}", "pushedAt": pushed},
        "headRepositoryOwner": {"login": pull.owner},
        "isCrossRepository": pull.owner != OWNER,
        "baseRefName": pull.base,
        "baseRef": target and {"target": {"oid": target}},
        "autoMergeRequest": pull.auto_merge_by and {"enabledBy": _actor(pull.auto_merge_by)},
        "labels": _labels(pull),
        "commits": {"nodes": [{"commit": commit}]},
        "comments": _page(hub.listed(pull.comments), None, page_size, _comment),
        "timelineItems": {"nodes": [{"id": f"EV_{event.id}"} for event in events[-1:]]},
    }


def _open_pull(hub, pull):
    status = hub.status(pull.head)
    context = status and {
        "state": status.state.upper(),
        "description": status.description,
        "targetUrl": status.url,
    }
    commit = {"status": {"context": context} if pull.head in hub.statuses else None}
    refs = {"headRefOid": pull.head, "baseRefName": pull.base}
    commits = {"nodes": [{"commit": commit}]}
    return {"number": pull.number, **refs, "labels": _labels(pull), "commits": commits}
