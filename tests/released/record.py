"""How the files in 0.1.0/ were made. They are never made again, nor edited.

This drives the release's own code and its own fake GitHub, so it runs only in a checkout of
commit 18edf74:

    PYTHONPATH=bot:. python -P PATH/TO/record.py OUTPUT_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from drcompile.formats.history import BRANCH, Culprit
from tests.fake_github.actions import World
from tests.fake_github.trunk import record_trunk, say_on
from tests.history.trunk import BROKEN, FLAKY, record, step
from tests.repos import Repo, library

from drcompile.gate import facts
from drcompile.gate.policy import read_policy
from drcompile.history.store import Store

SETTINGS = 'paths = ["src/**"]\nmerge = "squash"\nthreshold = "2%"'
TABLES = [
    "",
    SETTINGS,
    'mode = "report"\nauto = true\nshards = 4\nmention = "/perf"\noverride-role = "admin"',
    'suite = ["builtin", "perf/*.py"]\nsetup = "pip install -e ."\npython = "3.12"\ntimeout = 90',
    'overlay = ["torch"]\nenv = { A = "1" }\nblock-on = "recompiles"\nruns-on = ["perf", "x64"]',
    'creep-budget = "9%"\n[tool.drcompile.benchmarks.a]\ncreep-budget = "3%"',
    '[tool.drcompile.benchmarks."a*"]\nunstable = true\nthreshold = "5%"\npaths = ["a"]',
]


def save(file, value):
    file.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


def save_world(world, folder, **more):
    hub = world.hub
    folder.mkdir()
    hub.origin.set_branches(hub.branches)
    export = ["git", "-C", hub.origin.path, "fast-export", "--all"]
    (folder / "commits.txt").write_bytes(subprocess.check_output(export))
    state = {name: getattr(hub, name) for name in ("now", "branches", "pushed_at", "labels")}
    for name in ("pulls", "issues", "runs"):
        state[name] = [asdict(each) for each in getattr(hub, name).values()]
    for thread in (*state["pulls"], *state["issues"]):
        for comment in thread["comments"]:
            del comment["reactions"]
    state["statuses"] = {at: [asdict(s) for s in each] for at, each in hub.statuses.items()}
    save(folder / "github.json", state | {"next_id": next(hub.ids)} | more)
    world.server.close()


def pull_requests(scratch, out):
    world = World(scratch / "pulls", SETTINGS)
    world.extra_rights, hub = {"contents": "write"}, world.hub

    def story(branch, files, *comments):
        pull = world.open(files, branch=branch)
        for comment in comments:
            world.say(pull, comment)
        return pull

    measure, force = "@bot benchmark", '@bot benchmark -f "the new pass, à 6%: worth it"'
    story("green", {"src/a": 101}, measure)
    story("red", {"src/a": 106}, measure)
    story("unwatched", {"notes.txt": "words"})
    story("unmeasured", {"src/b": 110})
    world.push(story("overridden", {"src/a": 106}, measure, force), {"src/a": 106.5})
    hub.unlabel(story("withdrawn", {"src/a": 107}, measure, force), "benchmark -f")
    world.drain()
    hub.comment(story("failed", {"src/a": 108}), measure)
    world.start().report_job()
    hub.merge_obstacle, hub.allows_auto_merge = "A review is required.", True
    story("auto-merge", {"src/b": 100.5}, "@bot merge")
    hub.comment(story("merging", {"src/b": 101}), "@bot merge")
    run = world.start()

    entries = [
        {"status": asdict(status), "fields": fact.model_dump()}
        for each in hub.statuses.values()
        for status in (facts.Status(s.context, s.state, s.description, s.url) for s in each)
        if (fact := facts.from_status(status))
    ]
    save(out / "log.json", entries)
    save_world(world, out / "pulls", run={"id": run.record.id, "plan": run.outputs["plan"]})


def modes(scratch, out):
    world = World(scratch / "modes", SETTINGS)
    for variable in ("report", "off"):
        world.variable = ""
        pull = world.open({"src/a": 106}, branch=f"red-{variable}")
        world.say(pull, "@bot benchmark")
    world.variable = "report"
    world.refresh()
    world.say(world.open({"src/a": 101}, branch="green-report"), "@bot benchmark")
    world.variable = "off"
    world.say(pull, "@bot help")
    save_world(world, out / "modes")


def trunk(scratch, out):
    world = World(scratch / "trunk")
    record_trunk(world, {"src/a": 100.6})
    pull = world.open({"src/a": 106, "src/b": 108})
    world.say(pull, "@bot benchmark")
    world.say(pull, '@bot benchmark -f "the pass is worth it"')
    world.hub.merge(pull)
    record_trunk(world)
    (issue,) = world.hub.issues.values()
    say_on(world, issue, '@bot anchor -k b "b is worth it"')
    issue.state = "closed"
    save_world(world, out / "trunk")


def history(scratch, out):
    repo = Repo(scratch / "history")
    store = Store(repo.path)
    cause = Culprit(function="Graph.lint", file="graph.py", line=7, instructions=30_000_000)
    first = record(1, {"a": step(3, cause=cause), "b": 0.1, "c": 0.0})
    override = {"by": "octocat", "reason": "worth it", "cost": {"a": 3.0}}
    changes = [type(each)(**dict(each) | {"override": override}) for each in first.changes]
    platform = first.platform.model_copy(update={"torch": "2.13.0"})
    for each in [
        first.model_copy(update={"changes": changes}),
        record(2, {"a": step(4, more_work=True), "b": BROKEN, "c": FLAKY}),
        record(3, {}, error="`setup` failed."),
        record(
            5,
            {"a": step(0.1, base=2), "b": replace(BROKEN, verdict="fixed"), "c": FLAKY},
            previous=3,
            platform=platform,
            checks={"a": step(7.3, base=0, quarantined=True)},
        ),
    ]:
        store.append(each)
    store.move_anchor(None, ["b"], by="octocat", reason="It was rewritten", source="comment-7")
    repo.git("checkout", "-q", BRANCH)
    shutil.copytree(repo.path, out / "history", ignore=shutil.ignore_patterns(".git"))


def report(scratch, out):
    repo = Repo(scratch / "report")
    added = (repo.path / "benchmarks/plain.py").read_text().replace("area", "volume")
    repo.branch({"shapes.py": library(24_000), "benchmarks/added.py": added})
    assert repo.run("compare", "main", "change", "--json", out / "report.json").status == 1


def workflows(scratch, out):
    for name, options in (("workflows", []), ("workflows-each-push", ["--each-push"])):
        project = '[project]\nname = "shapes"\ndependencies = ["torch"]\n'
        repo = Repo(scratch / name, {"pyproject.toml": project})
        assert repo.run("init", "--action", "acme/drcompile@v1", *options).status == 0
        shutil.copytree(repo.path / ".github/workflows", out / name)


def digests(_, out):
    found = {t: read_policy(f"[tool.drcompile]\n{t}".encode(), "").digest for t in TABLES}
    save(out / "digests.json", found)


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    output = Path(sys.argv[1])
    output.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        for part in (pull_requests, modes, trunk, history, report, workflows, digests):
            part(Path(temporary), output)
