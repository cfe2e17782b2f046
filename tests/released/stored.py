"""Loading what release 0.1.0 stored into today's fake GitHub."""

import json
from itertools import count
from pathlib import Path

from tests.support.fake_github import model
from tests.support.fake_github.origin import git

FOLDER = Path(__file__).parent / "0.1.0"


def load(name):
    return json.loads((FOLDER / name).read_text("utf-8"))


def restore(make_world, scratch, name):
    """A repository as the release left it, with the release's workflows and today's action."""
    scratch.mkdir()
    git(scratch, "init", "-q", "--bare", "--template=")
    commits = (FOLDER / name / "commits.txt").read_text("utf-8")
    assert git(scratch, "fast-import", "--quiet", data=commits) is not None
    world, state = make_world(clone_of=scratch), load(f"{name}/github.json")
    world.workflows, hub = FOLDER / "workflows", world.hub
    # A clone takes only branches, and the model alone knows those of pull requests that moved.
    git(hub.origin.path, "fetch", "-q", scratch, "refs/made/*:refs/released/*")
    hub.origin.epoch += 1000
    hub.now, hub.ids = state["now"], count(state["next_id"])
    hub.branches, hub.pushed_at, hub.labels = state["branches"], state["pushed_at"], state["labels"]
    hub.runs = {each["id"]: model.WorkflowRun(**each) for each in state["runs"]}
    hub.pulls = {each["number"]: _thread(model.Pull, each) for each in state["pulls"]}
    hub.issues = {each["number"]: _thread(model.Issue, each) for each in state["issues"]}
    for commit, statuses in state["statuses"].items():
        hub.statuses[commit] = [model.Status(**each) for each in statuses]
    return world


def _thread(kind, fields):
    parts = {"comments": model.Comment, "events": model.IssueEvent}
    lists = {key: [parts[key](**each) for each in fields[key]] for key in parts.keys() & fields}
    return kind(**fields | lists)
