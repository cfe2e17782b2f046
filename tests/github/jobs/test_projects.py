"""A project in a subfolder, and several environments, from a comment to the status."""

import json

import pytest

from drcompile.github.actions.runner import Runner
from drcompile.github.jobs.measure import fetch, measure_job, python_to_install
from drcompile.measure.progress import Progress
from tests.projects.test_environments import MONOREPO, SETTINGS, SLOWER, folder, project
from tests.support.stand_in_counter import standing_in


def ask(world, pull):
    world.hub.comment(pull, "@bot benchmark", "write")
    return world.start()


def measure(run, shard):
    runner, repo = Runner(run.variables("measure")), run.folder / "workspace"
    fetch(runner, run.plan, repo)
    with standing_in():
        return measure_job(runner, run.plan, shard, repo, run.measured, Progress())


def land(world, files):
    world.hub.land({name: text for name, text in files.items() if text is not None})


@pytest.mark.parametrize(("directory", "state"), [("./pkgs/core/", "failure"), ("", "error")])
def test_the_input_directory_says_where_the_settings_are(world, directory, state):
    world.directory = directory
    own = {
        "pyproject.toml": "[tool.ruff]",
        "pkgs/core/pyproject.toml": SETTINGS + "paths = ['*.py']",
    }
    land(world, project("core") | own)
    pull = world.open({"pkgs/core/core_lib.py": SLOWER})
    run = ask(world, pull)
    measure(run, "1/1")
    run.report_job()
    assert world.state(pull) == state
    if directory:
        assert "&& cd pkgs/core && drcompile compare" in world.report(pull)
        assert "No run needed" in world.status(world.open({"other.py": ""}))[1]
    else:
        assert "There are some in pkgs/core/pyproject.toml" in world.report(pull)


def test_each_environment_has_its_own_job_under_one_status(world):
    audio = folder("audio", "runs-on = ['self-hosted', 'gpu']\npython = '3.13'")
    land(world, MONOREPO | {"pyproject.toml": SETTINGS + folder("core") + audio})
    pull = world.open({"pkgs/core/core_lib.py": SLOWER})
    run = ask(world, pull)
    assert json.loads(run.outputs["matrix"])["include"] == [
        {"shard": "1/2", "runner": "ubuntu-latest"},
        {"shard": "2/2", "runner": ["self-hosted", "gpu"]},
    ]
    assert [measure(run, shard).left_out for shard in ("1/2", "2/2")] == [False, True]
    pythons = [python_to_install(run.plan, n, run.folder / "workspace") for n in ("1/2", "2/2")]
    assert pythons == [None, "3.13"]
    run.report_job()
    assert world.state(pull) == "failure"
    assert "`core/area`" in world.report(pull)
    world.say(pull, '@bot benchmark -f "it is worth it"')
    world.ignore_replies()
    assert world.state(pull) == "success"


@pytest.mark.parametrize(("more", "state"), [("", "error"), ("unstable = true", "success")])
def test_a_lost_environment_is_an_error_unless_it_is_quarantined(world, more, state):
    land(world, MONOREPO | {"pyproject.toml": SETTINGS + folder("core") + folder("audio", more)})
    pull = world.open({"README.md": "More."})
    run = ask(world, pull)
    measure(run, "1/2")
    run.report_job()
    assert world.state(pull) == state
    assert "No measurements arrived" in world.report(pull)
