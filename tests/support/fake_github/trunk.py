"""Runs drcompile-trunk.yml in process. All is real but the counts, which come from `src/NAME`."""

import contextlib
from dataclasses import replace
from unittest.mock import patch

from drcompile.github.actions.runner import Runner
from drcompile.github.jobs.history import plan_history_job, record_job
from drcompile.github.jobs.measure import fetch, measure_history
from drcompile.history import comparisons, record
from drcompile.measure.progress import Progress
from drcompile.models.history import BRANCH, SUMMARY, Record, read_file
from drcompile.models.history_summary import read_summary
from drcompile.models.job_plan import read_plan
from tests.support.fake_github.actions import WorkflowRun, made_up
from tests.support.fake_github.origin import git


class _MadeUpComparison:
    def __init__(self, origin, request):
        self.origin, self.request = origin, request

    def sample(self, names=(), precision=None):
        request = self.request
        if names:
            request = replace(request, patterns=tuple(names), shard=1, shards=1)
        return made_up(self.origin, request, request.shard)


class TrunkRun(WorkflowRun):
    file = "drcompile-trunk.yml"

    def __init__(self, world, delivery=("schedule",), **variables):
        super().__init__(world, delivery)
        self.overrides = variables

    def variables(self, job):
        # One workspace for all runs, as on a self-hosted runner.
        workspace = {"GITHUB_WORKSPACE": str(self.world.folder / "workspace")}
        return super().variables(job) | workspace | self.overrides

    def plan_job(self):
        with self._session("plan") as session:
            plan_history_job(session)
        self.plan = read_plan(self.outputs["plan"]) if self.outputs else None
        return self

    def measure_jobs(self, *shards):
        runner, workspace = Runner(self.variables("measure")), self.world.folder / "workspace"
        fetch(runner, self.plan, workspace)

        def prepare(request, _):
            return contextlib.nullcontext(_MadeUpComparison(self.world.hub.origin, request))

        with (
            patch.object(comparisons, "prepare", prepare),
            patch.object(record, "choose_counter", lambda: None),
        ):
            for shard in shards or range(1, self.plan.shards + 1):
                name, folder = f"{shard}/{self.plan.shards}", self.measured / str(shard)
                measure_history(runner, self.plan, name, workspace, folder, Progress())
        return self

    def record_job(self):
        with self._session("record") as session:
            record_job(session, self.plan, self.measured)
        return self.end()

    def finish(self):
        return (self.measure_jobs() if self.plan else self).record_job()


def record_trunk(world, files=None, **options):
    """Land a commit, if there are files, and run the whole workflow."""
    if files:
        world.hub.land(files, **options)
    return TrunkRun(world).plan_job().finish()


def say_on(world, issue, body, by="write"):
    world.hub.comment(issue, body, by)
    run = TrunkRun(world, world.hub.deliveries.pop())
    return run.record_job() if run.starts("record", plan={"result": "skipped"}) else run.end()


def summary(world):
    return read_summary(world.hub.origin.read(world.hub.branches[BRANCH], SUMMARY).encode())


def records(world):
    origin, tip = world.hub.origin, world.hub.branches.get(BRANCH)
    paths = git(origin.path, "ls-tree", "-r", "--name-only", tip, "records").split() if tip else []
    return [read_file(Record, origin.read(tip, path).encode(), path) for path in paths]
