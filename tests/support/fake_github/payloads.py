"""The model as GitHub words it."""

from datetime import UTC, datetime

from tests.support.fake_github.model import NAME, OWNER, Issue
from tests.support.fake_github.schema import shaped


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def api_url(hub, rest=""):
    return f"{hub.url}/api/v3/repos/{OWNER}/{NAME}{rest}"


def repository(hub, owner=OWNER):
    return {"id": sum(owner.encode()), "name": NAME, "full_name": f"{owner}/{NAME}"}


def pull(hub, pull):
    source = repository(hub, pull.owner) | {"pushed_at": stamp(hub.pushed_at[pull.owner])}
    return {
        "url": api_url(hub, f"/pulls/{pull.number}"),
        "number": pull.number,
        "node_id": f"PR_{pull.number}",
        "state": pull.state,
        "user": user(pull.author),
        "labels": [{"name": name} for name in pull.labels],
        "head": {"sha": pull.head, "ref": pull.branch, "repo": source},
        # Not the branch's tip, as on GitHub, where it lags.
        "base": {"sha": "0" * 40, "ref": pull.base, "repo": repository(hub)},
        "merged_at": stamp(hub.now) if pull.merged else None,
        "merge_commit_sha": pull.merge_commit,
        "auto_merge": pull.auto_merge_by and {"enabled_by": user(pull.auto_merge_by)},
    }


def issue(hub, issue):
    return {
        "url": api_url(hub, f"/issues/{issue.number}"),
        "number": issue.number,
        "title": issue.title,
        "body": issue.body,
        "state": issue.state,
        "user": user(issue.author),
    }


def comment(hub, comment):
    return {
        "id": comment.id,
        "url": api_url(hub, f"/issues/comments/{comment.id}"),
        "body": comment.body,
        "user": user(comment.by),
        "created_at": stamp(comment.at),
    }


def status(status):
    return {
        "id": status.id,
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "target_url": status.url,
        "creator": user(status.by),
        "created_at": stamp(status.at),
    }


def issue_event(event):
    return {
        "id": event.id,
        "node_id": f"EV_{event.id}",
        "event": event.kind,
        "actor": user(event.by),
        "created_at": stamp(event.at),
        "commit_id": event.commit,
    } | ({"label": {"name": event.label}} if event.label else {})


def workflow_run(hub, run):
    return {
        "id": run.id,
        "name": run.name,
        "event": run.event,
        "status": run.status,
        "conclusion": "success" if run.status == "completed" else None,
        "head_sha": run.head,
        "head_branch": run.branch,
        "head_repository": repository(hub, run.owner),
        "created_at": stamp(run.at),
    }


def webhook(hub, delivery):
    home = {"repository": repository(hub) | {"default_branch": "main"}}
    match delivery:
        case ("issue_comment", on, said):
            thread = (
                issue(hub, on)
                if isinstance(on, Issue)
                else {"number": on.number, "pull_request": {"url": pull(hub, on)["url"]}}
            )
            values = {"issue": thread, "comment": comment(hub, said), "sender": user(said.by)}
            return shaped("WebhookIssueCommentCreated", home | values)
        case ("workflow_run", run):
            values = {"workflow_run": workflow_run(hub, run)}
            return shaped("WebhookWorkflowRunCompleted", home | values)
        case ("status", commit, context, state):
            return shaped(
                "WebhookStatus", home | {"sha": commit, "context": context, "state": state}
            )
        case ("check_suite", commit):
            return shaped(
                "WebhookCheckSuiteCompleted", home | {"check_suite": {"head_sha": commit}}
            )
        case ("push", before):
            return home | {"before": before}
        case ("merge_group", branch, commit, parent):
            group = {"head_ref": f"refs/heads/{branch}", "head_sha": commit, "base_sha": parent}
            return shaped("WebhookMergeGroupChecksRequested", home | {"merge_group": group})
    return home
