"""The action's commands as programs, with real git and real counts."""

import os
import subprocess
import sys

import pytest

from drcompile import demo
from drcompile.errors import UserError
from drcompile.github.actions.runner import Runner, commands_stopped, log
from drcompile.github.jobs.measure import fetch, measure_job
from drcompile.measure.progress import Progress
from drcompile.models.job_plan import read_plan
from tests.support.fake_github.actions import WorkflowRun
from tests.support.repos import SETTINGS, library


def job(run, name, *arguments, token=True, **more):
    variables = run.variables("measure" if name == "fetch" else name) | more
    variables["DRCOMPILE_PLAN"] = run.outputs.get("plan", "")
    if not token:
        del variables["DRCOMPILE_TOKEN"]
    command = [sys.executable, "-I", "-X", "importtime", "-m", "drcompile", "github", name]
    done = subprocess.run(
        [*command, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    # The action installs no torch, and for plan nothing to judge with.
    for package in ("torch", *(("numpy", "scipy") if name == "plan" else ())):
        assert f" {package}\n" not in done.stderr
    return done


def through_the_jobs(world, pull):
    world.hub.deliveries.clear()
    comment = world.hub.comment(pull, "@bot benchmark")
    run = WorkflowRun(world, world.hub.deliveries.pop())
    assert job(run, "plan").returncode == 0
    assert (comment.reactions, world.state(pull)) == ({"+1"}, "pending")
    assert job(run, "fetch").returncode == 0
    measured = job(run, "measure", run.measured, token=False)
    assert measured.returncode == 0, measured.stdout
    assert job(run, "report", run.measured, run.out).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("branch", "state", "headline"),
    [
        (demo.SLOWER, "failure", "❌ 1 Regression"),
        (demo.HARMLESS, "success", "✅ You can merge"),
    ],
)
@pytest.mark.long
def test_real_torch_from_the_comment_to_the_status(make_world, tmp_path, branch, state, headline):
    world = make_world(clone_of=demo.build(tmp_path, layers=8))
    pull = world.hub.open(branch=branch, head=world.hub.branches[branch])
    through_the_jobs(world, pull)
    assert world.state(pull) == state
    assert f"## {headline}" in world.report(pull)
    assert "`sine_network_training`" in world.report(pull)


def measured(world, pull, **variables):
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    runner, workspace = Runner(run.variables("measure") | variables), run.folder / "workspace"
    fetch(runner, run.plan, workspace)
    part = measure_job(runner, run.plan, "1/1", workspace, run.measured, Progress())
    return run.report_job(), part


def test_a_benchmarks_own_paths_select_it_for_a_full_verdict(make_world, make_repo):
    unwatched = """
        from drcompile import benchmark

        @benchmark(metric="instruction_count")
        def other():
            raise RuntimeError("This must not run.")
    """
    settings = SETTINGS + '[tool.drcompile.benchmarks.other]\npaths = ["other.py"]\n'
    repo = make_repo({"pyproject.toml": settings, "benchmarks/other.py": unwatched, "other.py": ""})
    world = make_world(clone_of=repo.path)
    pull = world.open({"shapes.py": library() + "# A remark."})
    run, part = measured(world, pull)
    assert part.selected == ["area"]
    assert world.status(pull) == ("success", "No regression in 1 benchmark")
    config = (run.folder / "workspace/.git/config").read_text()
    assert "extraheader" not in config
    assert "ghs_" not in config


@pytest.mark.parametrize("allowed", [False, True])
def test_a_forks_code_stays_off_a_self_hosted_runner(make_world, allowed):
    world = make_world(f'suite = ["none.py"]\nself-hosted-forks = {str(allowed).lower()}')
    pull = world.open({"src/a": 106}, author="stranger", fork=True)
    measured(world, pull, RUNNER_ENVIRONMENT="self-hosted")
    assert world.state(pull) == "error"
    assert ("matches no Python file" if allowed else "self-hosted") in world.report(pull)


def test_a_stored_credential_or_a_wrong_shard_stops_the_measuring(world, make_repo):
    pull = world.open({"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    run, repo = world.start(), make_repo()
    runner = Runner(run.variables("measure"))

    def measure(shard):
        return measure_job(runner, run.plan, shard, repo.path, run.measured, Progress())

    with pytest.raises(UserError, match=r"Pass it `matrix\.shard`"):
        measure("2/2")
    assert "were not fetched" in measure("1/1").error
    repo.git("config", f"http.{world.hub.url}/.extraheader", "AUTHORIZATION: basic abc")
    assert "`persist-credentials: false`" in measure("1/1").error


def test_a_fetch_that_fails_is_reported_in_gits_words_and_blames_no_permission(world):
    pull = world.open({"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    (run.folder / "workspace").mkdir()
    (run.folder / "workspace/.git").write_text("Not a repository.")
    assert job(run, "fetch", run.measured, DRCOMPILE_SHARD="1/1", LC_ALL="C").returncode == 2
    run.report_job()
    assert world.state(pull) == "error"
    assert "invalid gitfile format" in world.report(pull)
    assert "contents: read" not in world.report(pull)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"GITHUB_API_URL": ""}, "GITHUB_API_URL is not set"),
        ({"DRCOMPILE_TOKEN": "wrong"}, "401"),
        ({"GITHUB_EVENT_NAME": "pull_request"}, "does not run on pull_request"),
    ],
)
def test_a_job_that_is_set_up_wrongly_says_how(world, variables, said):
    done = job(WorkflowRun(world, ("schedule",)), "plan", **variables)
    assert done.returncode == 2
    assert done.stdout.startswith("::error::")
    assert said in done.stdout


def test_plan_and_report_run_on_what_the_action_installs_for_them(world):
    pull = world.open({"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    run = WorkflowRun(world, world.hub.deliveries.pop())
    assert job(run, "plan").returncode == 0
    assert run.outputs.keys() == {"plan", "matrix"}
    run.plan = read_plan(run.outputs["plan"])
    assert job(run.upload(*run.parts()), "report", run.measured, run.out).returncode == 0
    assert world.state(pull) == "failure"


def test_nothing_that_is_logged_can_be_a_workflow_command(capsys):
    log("one\n::add-mask::two %0A ##[error]", "warning")
    with commands_stopped():
        print("::error::from a benchmark")
    out, err = capsys.readouterr()
    assert out == "::warning::one ::add-mask::two %250A # #[error]\n"
    stop, inner, resume = err.split("\n", 2)
    assert (inner, resume.strip()) == ("::error::from a benchmark", f"::{stop.split('::')[-1]}::")
