"""The REST routes, with the limits that GitHub's description leaves out."""

import base64
import re
from dataclasses import dataclass

from tests.support.fake_github import payloads
from tests.support.fake_github.model import BOT, Hub
from tests.support.fake_github.schema import check_request, shaped

ROUTES = []


class Refusal(Exception):
    def __init__(self, status, message, *errors):
        self.status, self.message, self.errors = status, message, errors


@dataclass
class Redirect:
    path: str


@dataclass
class Call:
    hub: Hub
    by: str
    query: dict
    body: dict | list | None


def route(method, path, right):
    """`right` is the permission that the token needs: to read for GET, else to write.

    It is a function of the call where that depends on what the path names.
    """

    def register(handler):
        pattern = re.compile(path.replace("{}", "([^/]+)").replace("{*}", "(.+)"))
        ROUTES.append((method, pattern, right, handler))
        return handler

    return register


def _found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def _pull(call, number):
    return _found(call.hub.pulls.get(int(number)))


def _thread(call, number):
    return _found((call.hub.pulls | call.hub.issues).get(int(number)))


def _thread_right(call, number):
    return "issues" if int(number) in call.hub.issues else "pull-requests"


def _comment_right(call, id):
    return _thread_right(call, _comment(call, id)[0].number)


def _comment(call, id):
    threads = (call.hub.pulls | call.hub.issues).values()
    owners = ((t, c) for t in threads for c in t.comments if c.id == int(id))
    return _found(next(owners, None))


def _comment_body(call, pull):
    check_request("ReposOwnerRepoIssuesIssueNumberCommentsPostBody", call.body)
    if pull.locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    if len(call.body["body"]) > 65536:
        raise AssertionError("Body is too long (maximum is 65536 characters)")
    return call.body["body"].strip()


@route("GET", "", "metadata")
def get_repository(call):
    fields = {"default_branch": "main", "url": payloads.api_url(call.hub)}
    return shaped("FullRepository", payloads.repository(call.hub) | fields)


@route("GET", "/collaborators/{}/permission", "metadata")
def get_permission(call, login):
    if login.endswith("[bot]"):
        raise Refusal(404, f"{login} is not a user")
    role = call.hub.roles.get(login, "read")
    coarse = {"maintain": "write", "triage": "read", "custom": "write"}.get(role, role)
    return shaped("RepositoryCollaboratorPermission", {"permission": coarse, "role_name": role})


def _ref(branch, commit):
    return shaped("GitRef", {"ref": f"refs/heads/{branch}", "object": {"sha": commit}})


@route("GET", "/git/ref/heads/{*}", "contents")
def get_ref(call, branch):
    return _ref(branch, _found(call.hub.branches.get(branch)))


@route("GET", "/branches/{*}", "contents")
def get_branch(call, branch):
    _found(call.hub.branches.get(branch))
    rules = call.hub.rules.get(branch)
    checks = list(rules.checks) if rules and not rules.in_ruleset else []
    protection = {"enabled": bool(rules and not rules.in_ruleset)}
    protection["required_status_checks"] = {"contexts": checks, "checks": []}
    described = {"name": branch, "protected": bool(rules), "protection": protection}
    return shaped("BranchWithProtection", described)


@route("GET", "/git/matching-refs/heads/{*}", "contents")
def list_refs(call, start):
    return [_ref(*each) for each in call.hub.branches.items() if each[0].startswith(start)]


@route("GET", "/contents/{*}", "contents")
def get_file(call, path):
    commit = call.hub.branches.get(call.query["ref"].removeprefix("refs/heads/"), call.query["ref"])
    data = _found(call.hub.origin.read(commit, path)).encode()
    small = {"encoding": "base64", "content": base64.encodebytes(data).decode()}
    fields = small if len(data) <= 2**20 else {"encoding": "none", "content": ""}
    blob = call.hub.origin.blob_at(commit, path)
    return shaped("ContentFile", {"path": path, "size": len(data), "sha": blob, **fields})


@route("GET", "/git/trees/{}", "contents")
def get_tree(call, commit):
    assert "recursive" in call.query
    cut = call.hub.truncates_trees
    keys = ("mode", "type", "sha", "path")
    entries = [dict(zip(keys, each, strict=True)) for each in call.hub.origin.entries(commit)]
    return shaped("GitTree", {"tree": entries[:1] if cut else entries, "truncated": cut})


@route("GET", "/git/blobs/{}", "contents")
def get_blob(call, blob):
    content = base64.encodebytes(_found(call.hub.origin.blob(blob)).encode()).decode()
    return shaped("Blob", {"sha": blob, "encoding": "base64", "content": content})


@route("GET", r"/compare/(\w+)\.\.\.(\w+)", "contents")
def compare(call, base, head):
    merge_base = call.hub.origin.merge_base(base, head)
    if merge_base is None:
        raise Refusal(404, f"No common ancestor between {base} and {head}.")
    page = int(call.query.get("page", 1))
    if page in call.hub.refused_pages:
        raise Refusal(422, "Server Error: Sorry, this diff is taking too long to generate.")
    files = [
        {"filename": names[-1]} | ({"previous_filename": names[0]} if len(names) > 1 else {})
        for _, *names in call.hub.origin.changes(merge_base, head)[:300]
        if page == 1
    ]
    commit = {"sha": merge_base, "commit": {"tree": {"sha": call.hub.origin.tree(merge_base)}}}
    return shaped("CommitComparison", {"merge_base_commit": commit, "files": files})


@route("GET", "/commits/{}/pulls", "pull-requests")
def list_pulls_of_commit(call, commit):
    pulls = [
        pull
        for pull in call.hub.pulls.values()
        if commit in (*pull.landed, pull.merge_commit, pull.head)
    ]
    return [shaped("PullRequestSimple", payloads.pull(call.hub, pull)) for pull in pulls]


@route("GET", "/pulls/{}", "pull-requests")
def get_pull(call, number):
    pull = _pull(call, number)
    return shaped("PullRequest", payloads.pull(call.hub, pull) | {"merged": pull.merged})


@route("POST", "/pulls", "pull-requests")
def create_pull(call):
    check_request("ReposOwnerRepoPullsPostBody", call.body)
    hub, branch = call.hub, call.body["head"]
    assert len(call.body["title"]) <= 256
    if call.by == BOT and not hub.lets_actions_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if any(pull.branch == branch and pull.state == "open" for pull in hub.pulls.values()):
        error = {"resource": "PullRequest", "code": "custom", "message": "One already exists."}
        raise Refusal(422, "Validation Failed", error)
    pull = hub.open(
        base=call.body["base"], author=call.by, branch=branch, head=hub.branches[branch]
    )
    pull.title, pull.body = call.body["title"], call.body["body"]
    return get_pull(call, pull.number)


@route("PATCH", "/pulls/{}", "pull-requests")
def edit_pull(call, number):
    check_request("ReposOwnerRepoPullsPullNumberPatchBody", call.body)
    pull = _pull(call, number)
    if pull.merged:
        raise Refusal(422, "Validation Failed")
    (call.hub.reopen if call.body["state"] == "open" else call.hub.close)(pull, call.by)
    return get_pull(call, number)


@route("PUT", "/pulls/{}/merge", "contents")
def merge(call, number):
    check_request("ReposOwnerRepoPullsPullNumberMergePutBody", call.body)
    hub, pull = call.hub, _pull(call, number)
    if pull.state != "open":
        raise Refusal(405, "Pull Request is not mergeable")
    if pull.stacked:
        raise Refusal(403, "Merging stacked PRs via this endpoint is not supported.")
    if call.body["sha"] != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if obstacle := hub.merge_obstacle or hub.unmet_rule(pull, call.by):
        raise Refusal(405, obstacle)
    hub.merge(pull, call.body["merge_method"], call.by)
    return shaped("PullRequestMergeResult", {"merged": True, "sha": hub.branches[pull.base]})


@route("GET", "/commits/{}/statuses", "statuses")
def list_statuses(call, commit):
    if not call.hub.origin.has(commit):
        raise Refusal(422, f"No commit found for SHA: {commit}")
    newest_first = reversed(call.hub.listed(call.hub.statuses.get(commit, [])))
    return [shaped("Status", payloads.status(each)) for each in newest_first]


@route("POST", "/statuses/{}", "statuses")
def create_status(call, commit):
    check_request("ReposOwnerRepoStatusesShaPostBody", call.body)
    context, state, text, url = map(
        call.body.get, ("context", "state", "description", "target_url")
    )
    assert call.hub.origin.has(commit)
    assert len(text) <= 140, "description is too long (maximum is 140 characters)"
    assert max(map(ord, text)) <= 0xFFFF, "description doesn't accept 4-byte Unicode"
    assert re.fullmatch(r"https?://\S+", url)
    if sum(each.context == context for each in call.hub.statuses.get(commit, [])) >= 1000:
        full = "This SHA and context has reached the maximum number of statuses."
        error = {"resource": "Status", "code": "custom", "message": full}
        raise Refusal(422, "Validation Failed", error)
    link = call.hub.alter_link(url)
    made = call.hub.set_status(commit, context, state, text.strip(), link, call.by)
    call.hub.unlisted[made.id] = call.hub.lag
    return shaped("Status", payloads.status(made))


@route("GET", "/issues", "issues")
def list_issues(call):
    hub, state = call.hub, call.query.get("state", "open")
    return [
        shaped("Issue", payloads.issue(hub, issue))
        for issue in reversed(hub.issues.values())
        if hub.has_issues and issue.author == call.query["creator"]
        if state in ("all", issue.state)
    ]


@route("POST", "/issues", "issues")
def create_issue(call):
    check_request("ReposOwnerRepoIssuesPostBody", call.body)
    if not call.hub.has_issues:
        raise Refusal(410, "Issues are disabled for this repo")
    return _written(call, call.hub.open_issue(call.body["title"], call.body["body"], call.by))


@route("PATCH", r"/issues/(\d+)", "issues")
def edit_issue(call, number):
    check_request("ReposOwnerRepoIssuesIssueNumberPatchBody", call.body)
    issue = _found(call.hub.issues.get(int(number)))
    for name in call.body.keys() & {"title", "body", "state"}:
        setattr(issue, name, call.body[name])
    return _written(call, issue)


def _written(call, issue):
    assert len(issue.title) <= 256, "title is too long (maximum is 256 characters)"
    assert len(issue.body) <= 65536, "body is too long (maximum is 65536 characters)"
    return shaped("Issue", payloads.issue(call.hub, issue))


@route("GET", "/issues/{}/events", "pull-requests")
def list_events(call, number):
    return [shaped("IssueEvent", payloads.issue_event(e)) for e in _pull(call, number).events]


@route("GET", r"/issues/(\d+)/comments", _thread_right)
def list_comments(call, number):
    comments = call.hub.listed(_thread(call, number).comments)
    return [shaped("IssueComment", payloads.comment(call.hub, each)) for each in comments]


@route("POST", r"/issues/(\d+)/comments", _thread_right)
def create_comment(call, number):
    pull = _thread(call, number)
    made = call.hub.comment(pull, _comment_body(call, pull), call.by)
    call.hub.unlisted[made.id] = call.hub.lag
    return shaped("IssueComment", payloads.comment(call.hub, made))


@route("PATCH", "/issues/comments/{}", _comment_right)
def edit_comment(call, id):
    pull, comment = _comment(call, id)
    comment.body = _comment_body(call, pull)
    return shaped("IssueComment", payloads.comment(call.hub, comment))


@route("DELETE", "/issues/comments/{}", _comment_right)
def delete_comment(call, id):
    pull, comment = _comment(call, id)
    pull.comments.remove(comment)


@route("POST", "/issues/comments/{}/reactions", "issues")
def react(call, id):
    check_request("ReposOwnerRepoIssuesCommentsCommentIdReactionsPostBody", call.body)
    _comment(call, id)[1].reactions.add(call.body["content"])
    return shaped("Reaction", call.body)


@route("POST", "/issues/{}/labels", "pull-requests")
def add_labels(call, number):
    pull = _pull(call, number)
    for name in call.body:
        call.hub.label(pull, name, call.by)
    return [shaped("Label", {"name": name}) for name in pull.labels]


@route("DELETE", "/issues/{}/labels/{}", "pull-requests")
def remove_label(call, number, name):
    pull = _pull(call, number)
    on = next((each for each in pull.labels if each.lower() == name.lower()), None)
    call.hub.unlabel(pull, _found(on), call.by)
    return [shaped("Label", {"name": name}) for name in pull.labels]


@route("POST", "/labels", "issues")
def create_label(call):
    check_request("ReposOwnerRepoLabelsPostBody", call.body)
    assert len(call.body["description"]) <= 100
    if call.body["name"] in call.hub.labels:
        error = {"resource": "Label", "code": "already_exists", "field": "name"}
        raise Refusal(422, "Validation Failed", error)
    call.hub.labels[call.body["name"]] = call.body["color"]
    return shaped("Label", call.body)


@route("GET", "/actions/jobs/{}/logs", "actions")
def get_job_log(call, id):
    return Redirect(f"/storage/{_found(find_job(call.hub, id)).id}?signature=secret")


def find_job(hub, id):
    return next((job for suite in hub.suites for job in suite.jobs if job.id == int(id)), None)


@route("GET", "/actions/runs", "actions")
def list_runs(call):
    wanted = (call.query["event"], call.query["head_sha"])
    runs = [run for run in call.hub.runs.values() if (run.event, run.head) == wanted]
    listed = [payloads.workflow_run(call.hub, run) for run in runs]
    values = {"total_count": len(listed), "workflow_runs": listed}
    return shaped("ReposOwnerRepoActionsRunsGetResponse200", values)


@route("POST", "/actions/runs/{}/cancel", "actions")
def cancel_run(call, id):
    run = _found(call.hub.runs.get(int(id)))
    if run.status == "completed":
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    run.cancelled = True
    return {}


@route("GET", "/actions/runs/{}", "actions")
def get_run(call, id):
    run = _found(call.hub.runs.get(int(id)))
    return shaped("WorkflowRun", payloads.workflow_run(call.hub, run))
