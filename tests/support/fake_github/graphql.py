"""The few GraphQL operations, told apart by name. No schema checks these."""

from tests.support.fake_github.rest import Refusal


def answer(call, rights, page_size):
    query, variables = call.body["query"], call.body["variables"]
    assert all(f"${name}:" in query for name in variables)
    try:
        if "mutation" in query and rights.get("contents") != "write":
            raise Refusal("FORBIDDEN", "Resource not accessible by integration")
        return {"data": _data(call, query, variables, page_size)}
    except Refusal as refusal:
        return {"data": None, "errors": [{"type": refusal.status, "message": refusal.message}]}


def _data(call, query, variables, page_size):
    hub = call.hub
    if "viewer" in query:
        return {"viewer": {"login": call.by}}
    if "pullRequests(" in query:
        return {"repository": {"pullRequests": _open_pulls(hub, variables, page_size)}}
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


def _open_pulls(hub, variables, page_size):
    pulls = [pull for pull in reversed(hub.pulls.values()) if pull.state == "open"]
    start = int(variables["after"] or 0)
    end = start + min(variables["size"], page_size)
    nodes = []
    for pull in pulls[start:end]:
        status = hub.status(pull.head, variables["context"])
        context = status and {
            "state": status.state.upper(),
            "description": status.description,
            "targetUrl": status.url,
        }
        commit = {"status": {"context": context} if pull.head in hub.statuses else None}
        commits = {"nodes": [{"commit": commit}]}
        labels = {"nodes": [{"name": name} for name in pull.labels]}
        refs = {"headRefOid": pull.head, "baseRefName": pull.base}
        nodes.append({"number": pull.number, **refs, "labels": labels, "commits": commits})
    return {"nodes": nodes, "pageInfo": {"hasNextPage": end < len(pulls), "endCursor": str(end)}}
