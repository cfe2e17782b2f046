"""Security rules for the workflows and the action, and checks that the files agree."""

import re
import shutil
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from drcompile.config_file import parse_settings
from drcompile.scaffold.detect import DetectedProject
from drcompile.scaffold.write import workflow
from tests.support.act.tools import ROOT, tool

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
NAMES = ("drcompile.yml", "drcompile-wake.yml", "drcompile-trunk.yml")


def generated(name, action="acme/drcompile@v1", torch=True, each_push=False, others=None):
    project = DetectedProject("main", "models", torch, False, other_workflows=others)
    return workflow(name, action, "@bot", project, each_push=each_push)


MAIN, WAKE, TRUNK = (yaml.safe_load(generated(name)) for name in NAMES)
EVENTS = True  # How YAML 1.1 reads the key `on`.


def test_nothing_is_allowed_by_default_and_no_secret_is_named():
    assert [written["permissions"] for written in (MAIN, WAKE, TRUNK)] == [{}] * 3
    assert "secrets" not in str([MAIN, WAKE, TRUNK, ACTION])


def test_only_the_empty_wake_up_workflow_runs_on_pull_request_events():
    for written in (MAIN, TRUNK):
        assert not {"pull_request", "pull_request_target"} & written[EVENTS].keys()
    assert list(WAKE[EVENTS]) == ["pull_request"]
    assert MAIN[EVENTS]["workflow_run"]["workflows"] == [WAKE["name"], TRUNK["name"]]
    (job,) = WAKE["jobs"].values()
    assert "permissions" not in job
    assert job["steps"] == [{"run": "true"}]


def test_github_disabling_a_scheduled_workflow_leaves_the_gate_on():
    assert "schedule" not in MAIN[EVENTS] | WAKE[EVENTS]
    assert "schedule" in TRUNK[EVENTS]


@pytest.mark.parametrize("written", [MAIN, TRUNK])
def test_the_job_that_measures_can_only_read(written):
    job = written["jobs"]["measure"]
    assert job["permissions"] == {"contents": "read"}
    assert "environment" not in job
    for step in [*job["steps"], *ACTION["runs"]["steps"]]:
        assert "cache" not in str([step.get("uses"), step.get("with")])


def test_the_step_that_measures_has_no_token():
    (step,) = [step for step in ACTION["runs"]["steps"] if "github measure" in step.get("run", "")]
    assert "token" not in str(step).lower()


@pytest.mark.parametrize("name", ["plan", "report"])
def test_jobs_that_can_write_run_the_action_and_nothing_else(name):
    job = MAIN["jobs"][name]
    assert [(s["uses"], s["with"]["job"]) for s in job["steps"]] == [("acme/drcompile@v1", name)]
    assert job["runs-on"] == "ubuntu-latest"
    writes = {right for right, level in job["permissions"].items() if level == "write"}
    cancels = {"actions"} if name == "plan" else set()
    assert writes == {"issues", "pull-requests", "statuses"} | cancels


def test_only_the_record_job_can_push_and_it_runs_only_the_action():
    jobs = [(name, job) for written in (MAIN, TRUNK) for name, job in written["jobs"].items()]
    assert [name for name, job in jobs if job["permissions"]["contents"] == "write"] == ["record"]
    plan, _, record = TRUNK["jobs"].values()
    assert plan["permissions"] == {"contents": "read"}
    assert [(s["uses"], s["with"]["job"]) for s in record["steps"]] == [
        ("acme/drcompile@v1", "record")
    ]
    assert record["runs-on"] == "ubuntu-latest"
    writes = {right for right, level in record["permissions"].items() if level == "write"}
    assert writes == {"contents", "issues"}


def test_history_and_pull_requests_use_the_same_measure_job():
    ours, theirs = (
        {**written["jobs"]["measure"], "timeout-minutes": 0} for written in (TRUNK, MAIN)
    )
    assert ours == theirs


@pytest.mark.parametrize("name", NAMES)
def test_no_push_to_the_history_branch_starts_a_workflow(name):
    events = yaml.safe_load(generated(name, each_push=True))[EVENTS]
    assert "push" not in events or events["push"]["branches"] == ["main"]


def test_a_comment_or_a_newer_run_cannot_cancel_a_history_run():
    assert "cancel-in-progress" not in TRUNK["concurrency"]
    assert "github.event.comment.id" in TRUNK["concurrency"]["group"]


@pytest.mark.parametrize("name", NAMES)
def test_a_template_is_valid_yaml_before_it_is_filled_in(name):
    template = yaml.safe_load((ROOT / "workflows" / name).read_text())
    assert template["jobs"].keys() == yaml.safe_load(generated(name))["jobs"].keys()


def test_a_branch_name_is_quoted_for_yaml():
    project = DetectedProject('r&d/"1.0",#', "models", False, False)
    written = yaml.safe_load(workflow(NAMES[0], "acme/drcompile@v1", "@bot", project))
    assert written[EVENTS]["push"]["branches"] == [project.default_branch]


def test_only_the_measure_job_fetches_code():
    for step in ACTION["runs"]["steps"]:
        assert "checkout" not in step.get("uses", "")
        if re.search("github (fetch|measure)", step.get("run", "")):
            assert step["if"] == "inputs.job == 'measure'"


def test_no_expression_reaches_a_shell_and_every_action_is_pinned():
    for step in ACTION["runs"]["steps"]:
        assert "${{" not in step.get("run", "")
        assert "run" in step or re.search("@[0-9a-f]{40}$", step["uses"])


def test_no_step_uses_a_context_path_that_is_wrong_in_a_container():
    assert not re.search(r"runner\.temp|github\.(action_path|workspace)", str(ACTION))


def test_in_a_bare_container_the_tools_are_installed_without_sudo(tmp_path):
    (script,) = [step["run"] for step in ACTION["runs"]["steps"] if "apt-get" in str(step)]
    for name, body in (("id", "echo 0"), ("apt-get", 'echo "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "env").symlink_to(shutil.which("env"))
    command = [shutil.which("bash"), "-e", "-o", "pipefail", "-c", script]
    output = subprocess.check_output(command, env={"PATH": str(tmp_path)}, text=True)
    assert {"git", "ca-certificates", "valgrind", "gcc", "g++"} <= set(output.split())


def test_the_action_pins_every_dependency_and_installs_no_torch():
    lines = (ROOT / ".github/action-constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
    assert "torch" not in pins


def test_our_own_gate_is_the_template_with_the_default_branchs_action():
    folder = ROOT / ".github/workflows"
    assert (folder / NAMES[1]).read_text() == generated(NAMES[1])
    ours = yaml.safe_load((folder / NAMES[0]).read_text())
    assert "'merge_group' && 'main' || github.sha" in ours.pop("env")["ACTION_REF"]
    for job in ours["jobs"].values():
        checkout = job["steps"].pop(0)
        assert checkout["with"] == {"ref": "${{ env.ACTION_REF }}", "persist-credentials": False}
    assert ours == yaml.safe_load(generated(NAMES[0], "./", torch=False))
    ours = yaml.safe_load((folder / NAMES[2]).read_text())
    for job in ours["jobs"].values():
        assert job["steps"].pop(0)["with"] == {"persist-credentials": False}
    assert ours == yaml.safe_load(generated(NAMES[2], "./", torch=False, each_push=True))
    assert parse_settings((ROOT / "pyproject.toml").read_bytes()).mode == "block"


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline", "--strict-collection"]])
def test_the_linters_pass(linter, tmp_path):
    files = sorted((ROOT / ".github/workflows").iterdir())
    for ref, others in (("v1", None), ("1234567890" * 4, ("CI",))):
        for name in NAMES:
            files.append(tmp_path / ref / ".github/workflows" / name)
            files[-1].parent.mkdir(parents=True, exist_ok=True)
            files[-1].write_text(generated(name, f"acme/drcompile@{ref}", others=others))
    files += [ROOT / "action.yml"] * (linter[0] == "zizmor")
    done = subprocess.run([tool(linter[0]), *linter[1:], *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
