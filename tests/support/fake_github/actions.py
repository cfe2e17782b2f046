"""GitHub Actions, in process: real plan and report jobs, with made-up counts between them.

A project here keeps what each benchmark costs in `src/NAME`, so git decides what a change does.
"""

import contextlib
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import yaml

from drcompile.github.actions import artifacts
from drcompile.github.actions.runner import Runner
from drcompile.github.api.client import GitHubClient
from drcompile.github.jobs.plan import plan_job
from drcompile.github.jobs.report import report_job
from drcompile.github.session import open_session
from drcompile.models.job_plan import read_plan
from drcompile.models.measurements import (
    BenchmarkSamples,
    Environment,
    Measurements,
    Sample,
    SideSamples,
)
from drcompile.resources import shipped
from drcompile.scaffold.detect import DetectedProject
from drcompile.scaffold.write import workflow
from tests.support.fake_github import expressions, payloads
from tests.support.fake_github.model import BOT, NAME, OWNER, Hub
from tests.support.fake_github.origin import Origin
from tests.support.fake_github.server import Server

_MACHINE = Environment(machine="x86_64", counter="Valgrind 3.19.0", python="3.11.7")


@cache
def _workflow(file, mention, other_checks):
    if file.parent == shipped("workflows"):
        project = DetectedProject("main", None, False, False)
        project = replace(project, other_workflows=("CI", "Lint") if other_checks else None)
        return yaml.safe_load(workflow(file.name, "acme/drcompile@v1", mention, project))
    return yaml.safe_load(file.read_text().replace("'@bot'", f"'{mention}'"))


def series(cost):
    """A cost of 0 crashes."""
    if not cost:
        return SideSamples(errors=["ValueError: no good"] * 2)
    return SideSamples(
        samples=[Sample(count=int(cost * 10**7) + n, round=int(n > 1)) for n in range(7)]
    )


def made_up(origin, asked, shard, head_costs=None):
    """`asked` is a plan, or a request to measure."""
    base = origin.numbers_in(asked.base, "src")
    head = origin.numbers_in(asked.head, "src") | (head_costs or {})
    names = [n for n in base if any(fnmatchcase(n, p) for p in asked.patterns or ["*"])]
    return Measurements(
        base=asked.base,
        head=asked.head,
        base_environment=_MACHINE,
        head_environment=_MACHINE,
        selected=names,
        shard=shard,
        shards=asked.shards,
        runs=[
            BenchmarkSamples(
                name=n, metric="instruction_count", base=series(base[n]), head=series(head[n])
            )
            for n in names[shard - 1 :: asked.shards]
        ],
    )


class World:
    """A repository with the gate installed.

    The workflows decide which events start a job, and what rights its token has.
    """

    def __init__(self, folder: Path, settings="", files=None, clone_of=None, mention="@bot"):
        self.folder, self.workflows, self.mention = folder, shipped("workflows"), mention
        self.hub = Hub(Origin(folder / "origin.git", clone_of))
        self.server = Server(self.hub)
        self.variable, self.bot, self.extra_rights = "", BOT, {}
        self.has_check_events = "other-checks = true" in settings
        self.sleeps, self.directory = [], ""
        self._read_replies, self._checks_replies = set(), True
        if clone_of is None:
            usual = {"pyproject.toml": f"[tool.drcompile]\n{settings}", "src/a": 100, "src/b": 100}
            self.hub.land(usual | (files or {}))

    def workflow(self, name):
        return _workflow(self.workflows / name, self.mention, self.has_check_events)

    def configure(self, settings):
        """The settings change, and no event tells of it."""
        self.hub.land({"pyproject.toml": f"[tool.drcompile]\n{settings}"})

    def push_settings(self, settings):
        before = self.hub.branches["main"]
        self.configure(settings)
        events = self.workflow("drcompile.yml")[True]  # How YAML 1.1 reads the key `on`.
        if "pyproject.toml" in events["push"]["paths"]:
            self.hub.deliveries.append(("push", before))

    def change_settings(self, settings):
        self.push_settings(settings)
        return self.drain()

    def start(self, delivery=None):
        """A run of the oldest event not yet delivered, with its plan job done."""
        return WorkflowRun(self, delivery or self.hub.deliveries.pop(0)).plan_job()

    def drain(self):
        """Deliver every event, and see each run to its end. Returns those that measured."""
        runs = []
        while self.hub.deliveries:
            runs.append(self.start().finish())
        return [run for run in runs if run.plan]

    def open(self, *args, **options):
        pull = self.hub.open(*args, **options)
        self.drain()
        return pull

    def push(self, pull, files):
        self.hub.push(pull, files)
        return self.drain()

    def say(self, pull, body, by="write"):
        self.hub.comment(pull, body, by)
        return self.drain()

    def refresh(self):
        self.start(("workflow_dispatch",)).finish()

    def status(self, pull):
        status = self.hub.status(pull.head)
        return status and (status.state, status.description)

    def state(self, pull):
        return self.hub.status(pull.head).state

    def replies(self, pull):
        """Read the bot's comments other than the report, without their markers."""
        replies = self._replies(pull)
        self._read_replies.update(reply.id for reply in replies)
        return [reply.body.partition("\n")[2] for reply in replies]

    def expect_replies(self, pull, *phrases):
        """Read the unread replies, and check that there is one with each phrase, in order."""
        unread = [reply for reply in self._replies(pull) if reply.id not in self._read_replies]
        assert len(unread) == len(phrases), [reply.body for reply in unread]
        for reply, phrase in zip(unread, phrases, strict=True):
            assert phrase in reply.body, reply.body
            self._read_replies.add(reply.id)

    def poke(self, pull):
        """Cause an event that asks for no change, by commenting `help`."""
        runs = self.say(pull, f"{self.mention} help")
        usage = self._replies(pull)[-1]
        assert "| Command |" in usage.body, usage.body
        self._read_replies.add(usage.id)
        return runs

    def ignore_replies(self):
        self._checks_replies = False

    def close(self):
        """Stop the server, and fail if the bot replied without the test noticing."""
        self.server.close()
        replies = [reply for pull in self.hub.pulls.values() for reply in self._replies(pull)]
        unread = [reply.body for reply in replies if reply.id not in self._read_replies]
        assert not (self._checks_replies and unread), f"The test left replies unread: {unread}"

    def _replies(self, pull):
        own = [comment for comment in pull.comments if comment.by == self.bot]
        return [comment for comment in own if "drcompile report" not in comment.body[:30]]

    def report(self, pull):
        (body,) = [
            c.body for c in pull.comments if c.by == self.bot and "drcompile report" in c.body[:30]
        ]
        return body


class WorkflowRun:
    file = "drcompile.yml"

    def __init__(self, world, delivery):
        self.jobs = world.workflow(self.file)["jobs"]
        self.world, self.event, self.attempt = world, delivery[0], 1
        self.record = world.hub.start_run(self.event)
        self.variable = world.variable
        self.folder = world.folder / f"run-{self.record.id}"
        self.folder.mkdir()
        self.measured, self.out = self.folder / "measurements", self.folder / "report"
        self.payload = payloads.webhook(world.hub, delivery)
        (self.folder / "event.json").write_text(json.dumps(self.payload))
        self.plan = None

    def starts(self, job, **needs):
        github = {"event_name": self.event, "event": self.payload}
        heard = self.world.workflow(self.file)[True]
        name = self.payload.get("workflow_run", {}).get("name")
        if self.event not in heard or (name and name not in heard["workflow_run"]["workflows"]):
            return False
        return expressions.holds(self.jobs[job]["if"], {"github": github, "needs": needs})

    def variables(self, job):
        world, url = self.world, self.world.hub.url
        rights = self.jobs[job]["permissions"] | (world.extra_rights if job != "measure" else {})
        return {
            "DRCOMPILE_DIRECTORY": "" if job == "measure" else world.directory,
            "DRCOMPILE_MODE": self.variable,
            "DRCOMPILE_TOKEN": world.server.token(rights, world.bot),
            "GITHUB_API_URL": f"{url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{url}/api/graphql",
            "GITHUB_SERVER_URL": url,
            "GITHUB_REPOSITORY": f"{OWNER}/{NAME}",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_RUN_ID": str(self.record.id),
            "GITHUB_RUN_ATTEMPT": str(self.attempt),
            "GITHUB_EVENT_NAME": self.event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_OUTPUT": str(self.folder / f"output-{self.attempt}"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
            "GITHUB_WORKSPACE": str(self.folder / "workspace"),
            "RUNNER_ENVIRONMENT": "github-hosted",
        }

    @property
    def outputs(self):
        file = self.folder / f"output-{self.attempt}"
        lines = file.read_text().splitlines() if file.exists() else []
        return dict(client.split("=", 1) for client in lines)

    @contextlib.contextmanager
    def _session(self, job):
        runner = Runner(self.variables(job))
        # A day, so that no request times out, though a whole other job may run inside one.
        client = GitHubClient(runner, self.world.sleeps.append, timeout=86400)
        with contextlib.closing(client):
            yield open_session(runner, client)

    def plan_job(self):
        if not self.starts("plan"):
            return self
        with self._session("plan") as session:
            plan_job(session)
        self.plan = read_plan(self.outputs["plan"]) if self.outputs else None
        return self

    def parts(self, head_costs=None):
        shards = range(1, self.plan.shards + 1)
        return [made_up(self.world.hub.origin, self.plan, shard, head_costs) for shard in shards]

    def upload(self, *parts):
        for part in parts:
            jobs = {job: number for number, job in self.plan.jobs.items()}
            number = jobs.get((part.environment, part.shard), part.shard)
            folder = self.measured / f"{number}-{self.attempt}"
            artifacts.write_shard_result(folder, number, part, self.attempt)
        return self

    def report_job(self):
        with self._session("report") as session:
            self.result = report_job(session, self.plan, self.measured, self.out)
        return self.end()

    def finish(self, head_costs=None):
        if self.record.cancelled:  # Its measure jobs are stopped, and `always()` runs the report.
            return self.report_job()
        return self.upload(*self.parts(head_costs)).report_job() if self.plan else self.end()

    def end(self):
        self.record.status = "completed"
        return self

    def again(self):
        """A new attempt. The plan stays unless its job is run again."""
        self.attempt += 1
        self.record.status, self.record.cancelled = "in_progress", False
        return self
