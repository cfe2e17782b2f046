import hashlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from drcompile.cli.output import sanitize
from tests.support.repos import BENCHMARK, SETTINGS, drcompile, library


def fingerprint(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "cwd").startswith(str(folder)):
                found.append(process.name)
        except OSError:
            continue
    return found


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_doctor_names_the_counter_and_proves_it():
    result = drcompile("doctor")
    assert result.status == 0
    assert "for a loop of 10,000,000 instructions" in result.out


def test_list_names_each_benchmark_with_its_place_and_limit(make_repo):
    repo = make_repo(
        {"pyproject.toml": SETTINGS + '[tool.drcompile.benchmarks."a*"]\nthreshold = "2%"'}
    )
    last = repo.run("list").out.strip().splitlines()[-1]
    assert last.split() == ["area", "the", "call", "benchmarks/plain.py:5", "2%"]


def test_the_working_tree_is_measured_and_left_as_it_was(make_repo, tmp_path):
    repo = make_repo()
    repo.write({"staged.txt": "Staged."})
    repo.git("add", "staged.txt")
    edited = {"shapes.py": "from untracked import work", "untracked.py": library()}
    repo.write(edited | {"pyproject.toml": SETTINGS + 'threshold = "5%"'})
    before = fingerprint(repo.path)
    result = repo.compare("--markdown", tmp_path / "comment.md")
    assert (result.status, result.verdicts) == (0, {"area": "unchanged"})
    assert "4/4" in result.err
    assert "CI takes its settings from main, where these differ: threshold" in result.err
    assert "As of the working tree" in (tmp_path / "comment.md").read_text()
    assert fingerprint(repo.path) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("stage", ["setup", "benchmark"])
@pytest.mark.long
def test_a_stopped_run_leaves_no_process_and_no_result(make_repo, tmp_path, stage, ending):
    scratch, started, result = tmp_path / "scratch", tmp_path / "started", tmp_path / "out.json"
    scratch.mkdir()
    result.write_text('{"outcome": "pass"}')
    hang = f"setsid sleep 600 & touch {started}; sleep 600"
    in_setup = {"pyproject.toml": f'{SETTINGS}setup = "{hang}"'}
    in_benchmark = {"shapes.py": f"import os\ndef work():\n    os.system({hang!r})"}
    repo = make_repo(in_setup if stage == "setup" else in_benchmark)
    before = fingerprint(repo.path)
    with subprocess.Popen(
        [sys.executable, "-m", "drcompile", "compare", "--json", result],
        cwd=repo.path,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(started.exists)
        assert processes_in(scratch)
        process.send_signal(ending)
        said = process.communicate(timeout=120)[1].decode()
    assert process.returncode not in (0, 1)
    assert "Traceback" not in said
    assert not result.exists()
    assert fingerprint(repo.path) == before
    if ending == signal.SIGKILL:
        wait_for(lambda: not processes_in(scratch))
    else:
        assert (processes_in(scratch), list(scratch.iterdir())) == ([], [])


def test_no_merge_base_is_an_error_in_the_json_too(make_repo):
    repo = make_repo()
    repo.git("checkout", "-q", "--orphan", "island")
    repo.commit({"other.txt": "Unrelated."})
    result = repo.compare("main")
    assert (result.status, result.report["outcome"]) == (2, "error")
    assert "no merge base" in result.err


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["compare", "mian"], 'no commit "mian"'),
        (["compare", "-k", "aera"], 'Did you mean "area"'),
        (["compare", "--json", "nowhere/out.json"], "there is no folder nowhere"),
        (["list", "--config", "absent.toml"], "Cannot read absent.toml"),
    ],
)
def test_bad_input_is_named_with_status_two(make_repo, args, said):
    result = make_repo().run(*args)
    assert result.status == 2
    assert said in result.err


def test_outside_a_repository_it_says_where_to_run(tmp_path):
    result = drcompile("list", cwd=tmp_path, env={"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
    assert result.status == 2
    assert "Run this inside your project" in result.err


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"benchmarks/plain.py": BENCHMARK.replace("return ", "")}, "returned NoneType"),
        ({"shapes.py": "def work():\n    yield 1 / 0"}, "returned a generator, which is lazy"),
    ],
)
def test_a_benchmark_that_gives_nothing_to_count_is_told_what_to_return(make_repo, files, said):
    result = make_repo(files).run("run")
    assert result.status == 1
    assert said in result.out


def test_a_change_cannot_land_paths_that_watch_nothing(make_repo):
    repo = make_repo({"src/more.py": ""})
    repo.branch({"pyproject.toml": SETTINGS + 'paths = ["scr/**", "!*.md"]'})
    result = repo.compare("main", "change")
    assert result.status == 2
    assert '`paths` has "scr/**"' in result.err
    assert 'Did you mean "src/**"' in result.err


def test_a_reader_that_leaves_early_costs_neither_the_file_nor_the_status(make_repo, tmp_path):
    repo, file = make_repo(), tmp_path / "counts.csv"
    command = [sys.executable, "-P", "-m", "drcompile", "run", "--samples", "1", "--csv", file]
    with subprocess.Popen(command, cwd=repo.path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert file.read_text().startswith("area,instruction_count,")


def test_output_holds_no_workflow_command_or_escape_code():
    said = sanitize("ok\n  ::error::x\nsee ##[group]y \x1b[2J")
    assert not any(line.lstrip().startswith("::") for line in said.splitlines())
    assert "##[" not in said
    assert "\x1b" not in said
