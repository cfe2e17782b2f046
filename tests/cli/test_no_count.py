"""`drcompile run --no-count`."""

import os
import subprocess
import sys

import pytest

from tests.support.projects import environment
from tests.support.repos import SETTINGS

# What a Mac or Windows lacks. The standard library's own users of these are loaded first.
ELSEWHERE = """
import os, runpy, signal, subprocess, sys, urllib.request, zoneinfo
sys.platform = "darwin"
sys.modules["resource"] = sys.modules["_posixsubprocess"] = None
del os.fork, os.killpg, os.sched_getaffinity, signal.SIGHUP, signal.SIGKILL
print("Started as", os.getpid())
runpy.run_module("drcompile", run_name="__main__")
"""
MODEL = """
    import torch

    def forward(x, scale):
        if x.sum() > 0:
            x = x + 1
        return x * len(scale)
"""
COMPILES = """
    import torch
    from drcompile import benchmark
    from model import forward

    @benchmark
    def twice():
        compiled = torch.compile(forward, backend="eager")
        return lambda: [compiled(torch.ones(2), scale) for scale in ("a", (1, 2))]

    @benchmark
    def without_a_hook():
        del torch._dynamo.convert_frame.get_and_maybe_log_recompilation_reasons
        return lambda: torch.compile(forward, backend="eager")(torch.ones(2), "a")
"""


def plain(**bodies):
    start = "import os, sys\nfrom drcompile import benchmark\n"
    template = (
        "@benchmark(metric='instruction_count')\ndef {}():\n    {}\n    return lambda: None\n"
    )
    return start + "".join(template.format(*each) for each in bodies.items())


def rows(output):
    return {words[0]: words[1:] for line in output.splitlines() if (words := line.split())}


def test_graph_breaks_and_recompiles_are_shown_and_a_missing_hook_is_named(make_repo):
    repo = make_repo({"model.py": MODEL, "benchmarks/plain.py": COMPILES})
    result = repo.run("run", "--no-count", env={"DRCOMPILE_VALGRIND": "/nowhere"})
    assert result.status == 0
    assert "Graph break at model.py:5: Data-dependent branching\n      if x.sum()" in result.out
    assert "Recompile at model.py:7: scale == 'a'\n      return x * len(scale)" in result.out
    assert rows(result.out)["twice"][-2:] == ["1", "1"]
    assert rows(result.out)["without_a_hook"][-2:] == ["1", "–"]
    assert "lacks torch._dynamo.convert_frame.get_and_maybe_log_recompilation" in result.out


def test_it_runs_in_the_very_process_with_nothing_of_linux(make_repo):
    said = "print('Ran as', os.getpid(), __file__)"
    repo = make_repo({"benchmarks/plain.py": plain(first=said, second=said)})
    command = [sys.executable, "-P", "-c", ELSEWHERE, "run", "--no-count"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    pid = done.stdout.split()[2]
    assert done.stdout.count(f"Ran as {pid} {repo.path}/benchmarks/plain.py\n") == 2
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(("typed", "status"), [("continue", 0), ("quit", 130)])
def test_a_debugger_gets_the_terminal_in_the_projects_own_environment(make_repo, typed, status):
    library = "import dep\ndef work():\n    breakpoint()\n    return 0\n"
    repo = make_repo({"pyproject.toml": SETTINGS + 'setup = "false"', ".gitignore": ".venv"})
    repo.write({"shapes.py": library})
    environment(repo.path / ".venv", {"dep.py": "VALUE = 21\n"})
    done = subprocess.run(
        [sys.executable, "-P", "-m", "drcompile", "run", "--no-count"],
        cwd=repo.path,
        env={name: text for name, text in os.environ.items() if name != "VIRTUAL_ENV"},
        input=f"p dep.VALUE * 2\n{typed}\n",
        capture_output=True,
        text=True,
    )
    assert "(Pdb) 42\n" in done.stdout
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_a_failure_costs_one_row_and_folders_keep_their_own_helpers(make_repo):
    uses = "import helper; print('Helper of', helper.FOLDER)"
    files = {
        "pyproject.toml": '[tool.drcompile]\nsuite = ["bench_*/run*.py"]\nenv = ["A=b"]',
        "bench_a/run.py": plain(a=uses, fails="1 / 0", exits="sys.exit(0)", unasked="print('No')"),
        "bench_b/run.py": plain(b=f"assert os.environ['A'] == 'b'; {uses}"),
        "bench_b/run_broken.py": "import no_such_package",
        **{f"bench_{name}/helper.py": f"FOLDER = {name!r}" for name in "ab"},
    }
    result = make_repo(files).run("run", "--no-count", "-k", "[AB]", "-k", "*s")
    assert result.status == 1
    assert result.out.startswith("Helper of a\nHelper of b\n")
    names = ("a", "fails", "exits", "b", "bench_b/run_broken.py")
    assert [rows(result.out)[n][0] for n in names] == ["ran", "failed", "failed", "ran", "failed"]
    assert "ZeroDivisionError" in result.err
    assert "name another environment with --python" in result.out


def test_a_crash_in_another_environment_names_the_benchmark(make_repo, tmp_path):
    repo = make_repo({"benchmarks/plain.py": plain(fine="pass", crashes="os._exit(3)")})
    result = repo.run("run", "--no-count", "--python", environment(tmp_path / "other", {}))
    assert (result.status, rows(result.out)["fine"][0]) == (1, "ran")
    assert "crashes:\n  The process exited with status 3" in result.out


def test_an_overlay_runs_in_a_copy(make_repo, tmp_path):
    python = environment(tmp_path / "built", {"engine/__init__.py": "", "engine/built.py": ""})
    files = {
        "pyproject.toml": f'{SETTINGS}overlay = ["engine"]\npython = "{python}"',
        "engine/__init__.py": "from . import built\nVALUE = 1\n",
        "benchmarks/plain.py": plain(area="from engine import VALUE"),
    }
    repo = make_repo(files)
    assert repo.run("run", "--no-count").status == 0
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("args", "said"), [(["-k", "aera"], 'Did you mean "area"'), (["--verbose"], "give counts")]
)
def test_bad_input_is_named(make_repo, args, said):
    result = make_repo().run("run", "--no-count", *args)
    assert (result.status, said in result.err) == (2, True)
