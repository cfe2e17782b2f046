"""The generated workflows and the action, run by act, with real counts.

`play` in tools.py starts this in a network namespace that has loopback and nothing else.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.released.stored import FOLDER as RELEASED
from tests.support import stories
from tests.support.act.tools import ROOT, tool
from tests.support.fake_github.actions import WorkflowRun, World
from tests.support.fake_github.trunk import TrunkRun, records, summary
from tests.support.repos import SETTINGS, Repo, library

ACTION = "acme/drcompile@v1"
STAND_INS = Path(__file__).parent / "stand_ins"
FILES = {
    "pyproject.toml": """
        [tool.drcompile]
        suite = ["benchmarks/*.py"]
        shards = 2
        runs-on = ["perf", "linux"]
        [tool.drcompile.benchmarks.steady]
        paths = ["steady.txt"]
    """,
    "steady.txt": "Watched.",
    "benchmarks/other.py": """
        from drcompile import benchmark

        @benchmark(metric="instruction_count")
        def steady():
            return lambda: sum(range(100_000))
    """,
}


class Act:
    def __init__(self, folder, files=FILES):
        self.folder, self.repo = folder, Repo(folder / "project", files)
        assert self.repo.run("init", "--action", ACTION).status == 0
        self.repo.commit({})
        self.workflows = self.repo.path / ".github/workflows"
        self.world = World(folder / "github", clone_of=self.repo.path)
        self.action = folder / "action"
        (self.action / ".github").mkdir(parents=True)
        for name in ("action.yml", ".github/action-constraints.txt"):
            shutil.copy(ROOT / name, self.action / name)

    def next_event(self, **options):
        return self.run(WorkflowRun(self.world, self.world.hub.deliveries.pop(0)), **options)

    def run(self, run, workflow="drcompile.yml", lose=""):
        # act has one token for all jobs.
        variables = run.variables("record" if isinstance(run, TrunkRun) else "plan")
        token = variables["DRCOMPILE_TOKEN"]
        shared = r"GITHUB_(\w+_URL|REPOSITORY|RUN_\w+)|RUNNER_ENVIRONMENT"
        variables = {name: v for name, v in variables.items() if re.fullmatch(shared, name)}
        variables |= {"REAL_PYTHON": sys.executable, "STAND_INS": STAND_INS}
        variables |= {"ARTIFACTS": run.measured, "LOSE_ARTIFACT": lose}
        run.measured.mkdir(exist_ok=True)
        pins = re.findall(r"uses: (actions/(\S+)@\S+)", (ROOT / "action.yml").read_text())
        local = {ACTION: self.action} | {pin: STAND_INS / name for pin, name in pins}
        command = [
            *(tool("act"), run.event, "-e", run.folder / "event.json"),
            *("-W", self.workflows / workflow, "-s", f"GITHUB_TOKEN={token}"),
            *("-P", "ubuntu-latest=-self-hosted", "-P", "perf=-self-hosted"),
            *("--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={name}={path}" for name, path in local.items()),
        ]
        own = {"PATH": os.environ["PATH"], "HOME": self.folder, "ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(command, cwd=self.repo.path, env=own, capture_output=True, text=True)
        run.log = done.stdout + done.stderr
        run.succeeded = done.returncode == 0
        print(run.log)
        return run.end()

    def rerun_only(self, run, shard):
        """act cannot re-run a job. GitHub would keep the plan's outputs, so a stub repeats them."""
        outputs = dict(re.findall(r"::set-output:: (plan|matrix)=(.+)", run.log))
        outputs["matrix"] = json.dumps(json.loads(outputs["matrix"]) | {"shard": [shard]})
        workflow = yaml.safe_load((self.workflows / "drcompile.yml").read_text())
        workflow["on"] = workflow.pop(True)
        workflow["jobs"]["plan"] |= {"outputs": outputs, "steps": [{"run": "true"}]}
        (self.workflows / "rerun.yml").write_text(yaml.safe_dump(workflow))
        return self.run(run.again(), "rerun.yml")

    def wakes(self, payload):
        run = WorkflowRun(self.world, ("pull_request",))
        (run.folder / "event.json").write_text(json.dumps(payload))
        return "Job succeeded" in self.run(run, "drcompile-wake.yml").log


def gate(folder):
    act = Act(folder)
    world, hub = act.world, act.world.hub

    assert act.wakes({"action": "synchronize"})
    assert act.wakes({"action": "unlabeled", "label": {"name": "benchmark -f"}})
    assert act.wakes({"action": "edited", "changes": {"base": {"ref": {"from": "main"}}}})
    assert not act.wakes({"action": "edited", "changes": {"title": {"from": "Old"}}})
    assert not act.wakes({"action": "labeled", "label": {"name": "bug"}})

    pull = hub.open({"shapes.py": library(22_000), "steady.txt": ""}, author="stranger", fork=True)
    hub.deliveries.clear()
    hub.comment(pull, "An ordinary remark.")
    assert "Run Main" not in act.next_event().log
    assert world.server.requests == []

    hub.comment(pull, "@bot benchmark")
    pending = []
    world.server.on("PATCH", lambda: pending.append(world.report(pull)))
    run = act.next_event(lose="drcompile-measurements-2-1")
    assert "2 Pending" in pending[0]
    assert world.state(pull) == "error"
    assert "Shard 2 of 2 is missing, with steady" in world.report(pull)

    assert act.rerun_only(run, "2/2").succeeded
    assert world.state(pull) == "failure"
    assert "## ❌ 1 Regression" in world.report(pull)
    assert "This change reaches 1 of 2 benchmarks." in world.report(pull)
    assert "`area`" in (run.measured / "drcompile-report-2/report.md").read_text()

    hub.comment(pull, '@bot benchmark -f "more shapes, $(exit 1)"')
    assert act.next_event().succeeded
    assert world.status(pull) == ("success", "Overridden by write: more shapes, $(exit 1)")
    assert pull.labels == ["benchmark -f"]

    # This also leaves the second shard with nothing to measure.
    hub.push(pull, {"shapes.py": library(25_000), "steady.txt": "Watched."})
    assert act.next_event().succeeded
    assert (world.state(pull), pull.labels) == ("failure", [])
    assert "goes beyond what write accepted" in world.replies(pull)[0]
    world.server.close()


def trunk(folder):
    act = Act(folder)
    world, hub = act.world, act.world.hub

    def run(*delivery):
        return act.run(TrunkRun(world, delivery), "drcompile-trunk.yml")

    def comment(issue, body):
        hub.comment(issue, body)
        return run(*hub.deliveries.pop())

    pull = world.open({"shapes.py": library(22_000)})
    world.say(pull, '@bot benchmark -f "more shapes"')
    hub.merge(pull)
    assert run("schedule").succeeded
    (record,) = records(world)
    assert (list(record.steps), list(record.checks)) == (["area", "steady"], ["area"])
    (issue,) = hub.issues.values()
    assert "(#1) | write | more shapes |" in issue.body
    assert "`steady`" not in issue.body

    assert "Run Main" not in comment(issue, "An ordinary remark.").log
    assert "Run Main" not in comment(pull, "@bot benchmark").log
    assert comment(issue, '@bot anchor "worth it, $(exit 1)"').succeeded
    assert (issue.state, summary(world).benchmarks["area"].creep_percent) == ("closed", 0)
    world.server.close()


def stuck_rock(folder):
    act = Act(folder, {"pyproject.toml": SETTINGS + stories.MERGE_BOT})
    world = act.world

    def drain():
        while world.hub.deliveries:
            run = act.next_event()
            assert run.succeeded
        return re.findall("::set-output:: plan=.+", run.log)

    world.workflows, world.drain = act.workflows, drain
    world.extra_rights = {"contents": "write"}
    stories.stuck_rock(world, {"shapes.py": library(22_000)})
    world.close()


def released(folder):
    act = Act(folder)
    shutil.copytree(RELEASED / "workflows", act.workflows, dirs_exist_ok=True)
    world, hub = act.world, act.world.hub
    pull = hub.open({"shapes.py": library(22_000)})
    hub.deliveries.clear()

    world.server.serves_git = False
    hub.comment(pull, "@bot benchmark")
    assert not act.next_event().succeeded
    assert world.state(pull) == "error"
    assert "could not be fetched" in world.report(pull)

    world.server.serves_git = True
    hub.comment(pull, "@bot benchmark")
    assert act.next_event().succeeded
    assert world.state(pull) == "failure"
    world.server.close()


if __name__ == "__main__":
    addresses = subprocess.check_output([tool("ip"), "-oneline", "address"], text=True)
    assert {line.split()[1] for line in addresses.splitlines()} <= {"lo"}, "Not isolated."
    subprocess.run([tool("ip"), "link", "set", "lo", "up"], check=True)
    scenarios = {each.__name__: each for each in (gate, trunk, stuck_rock, released)}
    scenarios[sys.argv[1]](Path(sys.argv[2]))
