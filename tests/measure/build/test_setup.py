"""`setup`: a real pip or uv, in each side's own environment."""

import itertools
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from drcompile.errors import UserError
from drcompile.measure.build.builder import unexplained_packages
from drcompile.measure.build.setup_command import Watchdog, _activity
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from tests.support.projects import package, prepared, publish, pyproject, use_index, value
from tests.support.pythons import find_python
from tests.support.repos import SETTINGS, library
from tests.support.stand_in_counter import compare_natively


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    return use_index(tmp_path, monkeypatch)


def script(text, more=""):
    return {"pyproject.toml": f'{SETTINGS}setup = "sh build.sh"\n{more}', "build.sh": text}


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


@pytest.mark.parametrize("setup", ["pip install .", "uv sync", "uv venv\nuv pip install ."])
def test_installs_into_the_sides_own_environment(make_repo, index, monkeypatch, tmp_path, setup):
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "PIP_TARGET"):
        monkeypatch.setenv(name, str(tmp_path / "the-users-own"))
    publish(index, "dep", "1.0")
    repo = make_repo(package(setup, ["dep"]))
    repo.branch({"src/shapes/core.py": "VALUE = 2\nwork = int\n"})
    with prepared(repo) as (base, head, _):
        assert [value(side, "shapes.core") for side in (base, head)] == ["1", "2"]
        for side in (base, head):
            assert value(side, "dep", "m.__file__").startswith(f"{side.folder}/venv/")
            assert list(side.folder.glob("venv/lib/*/site-packages/__pycache__/dep.*.pyc"))
        assert len(base.python.executable) == len(head.python.executable)
    assert not (tmp_path / "the-users-own").exists()
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_setup_gets_only_installer_variables_and_those_in_env(make_repo, monkeypatch):
    for name in (
        "GITHUB_TOKEN",
        "UV_PUBLISH_TOKEN",
        "UV_INDEX_OURS_PASSWORD",
        "HF_TOKEN",
        "WANTED",
    ):
        monkeypatch.setenv(name, "secret")
    repo = make_repo(script("env > seen", 'env = ["WANTED", "USE_CUDA=0"]'))
    with prepared(repo) as (_, head, _):
        seen = (head.tree / "seen").read_text().splitlines()
        assert [line for line in seen if "secret" in line] == ["WANTED=secret"]
        assert {"USE_CUDA=0", "PIP_NO_INDEX=1"} <= set(seen)
        assert {"WANTED": "secret", "USE_CUDA": "0"}.items() <= head.variables.items()
        assert "PIP_NO_INDEX" not in head.variables


def test_a_release_between_the_two_builds_does_not_make_the_sides_differ(
    make_repo, index, tmp_path
):
    publish(index, "dep", "1.0")
    publish(tmp_path / "next", "dep", "2.0")
    repo = make_repo(package(f"uv pip install .\ncp {tmp_path}/next/* {index}", ["dep"]))
    repo.branch({"data.json": "{}"})
    with prepared(repo) as (base, head, _):
        assert base.python.packages["dep"] == head.python.packages["dep"]


@pytest.mark.parametrize(("installer", "name"), [("pip", "PIP"), ("uv pip", "UV")])
def test_the_callers_constraints_hold(make_repo, index, tmp_path, monkeypatch, installer, name):
    for version in ("1.0", "2.0"):
        publish(index, "dep", version)
    (tmp_path / "constraints.txt").write_text("dep<2\n")
    monkeypatch.setenv(f"{name}_CONSTRAINT", str(tmp_path / "constraints.txt"))
    with prepared(make_repo(script(f"{installer} install dep"))) as (base, head, _):
        assert base.python.packages["dep"] == head.python.packages["dep"] == "1.0"


def test_python_picks_the_interpreter_over_the_projects_own_pin(make_repo):
    more = f'python = "{find_python("3.12")}"'
    repo = make_repo(package("uv sync", more=more) | {".python-version": "3.11\n"})
    with prepared(repo) as (_, head, _):
        assert value(head, "shapes", "sys.version_info[:2]") == "(3, 12)"


def test_pip_is_there_after_uv_has_recreated_the_environment(make_repo):
    with prepared(make_repo(script("uv venv && pip --version > seen")), None) as (head, _):
        assert f" from {head.folder}/venv/" in (head.tree / "seen").read_text()


def test_lifting_an_upper_bound_upgrades_heads_dependencies(make_repo, index):
    for version in ("1.0", "2.0"):
        publish(index, "inner", version)
        publish(index, "dep", version, [f"inner=={version}"])
    repo = make_repo(package("uv sync", ["dep<2"]))
    repo.branch({"pyproject.toml": pyproject("uv sync", ["dep<3"])})
    with prepared(repo) as (base, head, _):
        for name in ("dep", "inner"):
            assert (base.python.packages[name], head.python.packages[name]) == ("1.0", "2.0")


def test_a_version_change_that_the_diff_names_is_explained():
    diff = '--- a/other\n-torch_geometric==1\n+Torch_Geometric>=2\n+version = "1.14.0"\n'
    base = {"torch-geometric": "1", "sympy": "1.13", "other": "1", "gone": "1"}
    head = {"torch-geometric": "2.1", "sympy": "1.14.0", "other": "3", "new": "1"}
    assert unexplained_packages(base, head, diff) == ["other"]


def test_the_comment_names_a_changed_dependency_and_not_the_projects_version(make_repo, index):
    publish(index, "dep", "1.0")
    publish(index, "dep", "2.0")
    from_git = 'dynamic = ["version"]'
    repo = make_repo(package("uv pip install .", ["dep==1.0"], version=from_git))
    repo.branch({"pyproject.toml": pyproject("uv pip install .", ["dep==2.0"], version=from_git)})
    report = compare_natively(repo)
    assert report.rows[0].head_count
    assert [(change.name, change.base, change.head) for change in report.packages] == [
        ("dep", "1.0", "2.0")
    ]
    assert "dep 1.0 → 2.0" in comment(report, RenderContext()).split("\n\n")[1]


def test_a_setup_that_fails_on_head_alone_is_a_failure_with_its_log(make_repo):
    repo = make_repo(script("true"))
    repo.branch({"build.sh": "echo 'shapes.c:3: unknown type' >&2; exit 3"})
    report = compare_natively(repo)
    assert (report.outcome, [row.verdict for row in report.rows]) == ("blocked", ["failure"])
    assert "shapes.c:3: unknown type\n`setup` exited with status 3" in comment(
        report, RenderContext()
    )


def test_a_setup_that_fails_on_both_sides_is_an_error_that_hides_passwords(make_repo):
    build = "echo https://me:hunter2@example.invalid $INDEX_TOKEN; no-such-tool"
    repo = make_repo(script(build, 'env = ["INDEX_TOKEN"]'))
    repo.branch({"shapes.py": library(30_000)})
    result = repo.compare(env={"INDEX_TOKEN": "opensesame"})
    assert (result.status, result.report["outcome"]) == (2, "error")
    assert "fails on the merge base and on head" in result.err
    assert "https://***@example.invalid ***" in result.err
    assert "no-such-tool" in result.err


@pytest.mark.parametrize("unlucky", ["base", "head"])
def test_a_setup_that_fails_once_is_tried_again(make_repo, tmp_path, unlucky):
    repo = make_repo(script(f"case $PWD in */{unlucky}/*) ! mkdir {tmp_path}/once;; esac"))
    repo.branch({"data.json": "{}"})
    with prepared(repo) as (base, head, setups):
        assert (base.failure, head.failure) == (None, None)
        assert setups[-1] == f"{unlucky}, since it failed once"


def test_a_hung_setup_is_ended_and_shows_its_log(make_repo, tmp_path, monkeypatch):
    pid, ticks = tmp_path / "pid", itertools.count(step=1000)
    # Time stands still until the build has reached the place where it hangs.
    clock = SimpleNamespace(monotonic=lambda: next(ticks) if pid.exists() else 0)
    monkeypatch.setattr("drcompile.measure.build.setup_command.time", clock)
    monkeypatch.setattr("drcompile.measure.build.setup_command.MAX_TIMEOUTS", math.inf)
    hang = f"echo Waiting for a lock; sleep 600 & echo $! > {pid}.new; mv {pid}.new {pid}; wait"
    repo = make_repo(script(hang, "timeout = 0.5"))
    with pytest.raises(UserError, match="Waiting for a lock\n`setup` hung"), prepared(repo, None):
        pass
    assert not is_running(int(pid.read_text()))


def test_a_busy_build_may_outlast_the_timeout_thirty_times():
    watchdog = Watchdog(10, began=0)
    assert [watchdog.check(now, activity=now) for now in (11, 150, 300)] == [None] * 3
    assert "30 times `timeout`" in watchdog.check(301, activity=301)


def test_computing_without_printing_counts_as_activity(tmp_path):
    spin = "import time\nwhile input():\n    end = time.process_time() + 0.05\n"
    spin += "    while time.process_time() < end: pass\n    print(flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", spin], start_new_session=True, **pipes) as build:
        before = _activity(build.pid, tmp_path / "log")
        build.stdin.write(b"go\n")
        build.stdout.readline()
        assert _activity(build.pid, tmp_path / "log") > before
        build.stdin.write(b"\n")


def test_ctrl_c_during_setup_leaves_nothing_behind(make_repo, tmp_path):
    pid, scratch = tmp_path / "pid", tmp_path / "scratch"
    scratch.mkdir()
    repo = make_repo(script(f"mktemp; sleep 600 & echo $! > {pid}.new; mv {pid}.new {pid}; wait"))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "drcompile", "compare"],
        cwd=repo.path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not pid.exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert not is_running(int(pid.read_text()))
    assert list(scratch.iterdir()) == []


def test_an_environment_of_its_own_is_refused(make_repo):
    repo = make_repo(script("python -m venv --without-pip .venv"))
    with pytest.raises(UserError, match=r"its own, \.venv.*already active"), prepared(repo):
        pass


def test_a_released_copy_in_place_of_the_checkout_is_an_error(make_repo, index):
    """The release never imports the changed module, though the checkout does."""
    publish(index, "shapes", "0.9", files={"shapes/__init__.py": "VERSION = 0.9"})
    benchmark = """
        from drcompile import benchmark
        import shapes
        area = benchmark(name="area", metric="instruction_count")(lambda: dir)
    """
    files = package("uv pip install shapes") | {"benchmarks/plain.py": benchmark}
    repo = make_repo(files)
    repo.branch({"src/shapes/core.py": library(40_000)})
    report = compare_natively(repo)
    assert report.outcome == "error"
    assert "not from the checkout's src/shapes/__init__.py" in report.error


def test_fixing_a_broken_setup_passes_without_a_comparison(make_repo):
    repo = make_repo(script("echo No compiler.; exit 1"))
    repo.branch({"build.sh": "true"})
    report = compare_natively(repo)
    assert (report.outcome, [row.verdict for row in report.rows]) == ("pass", ["fixed"])
    text = comment(report, RenderContext())
    assert "nothing was compared" in text
    assert "No compiler." in text
    assert "No regression" not in text
