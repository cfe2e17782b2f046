"""Two hundred small pytest benchmarks, beside release 0.1.0 and beside Callgrind."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from drcompile.demo import add_branch, new_repository
from drcompile.git.run import git
from drcompile.measure.counter.valgrind import find_valgrind
from tools.calibration.cases import plain
from tools.calibration.cases.harmless import commented
from tools.speed.baselines import released
from tools.speed.baselines.released import NAME, PRESENT
from tools.speed.finding import Finding, at_most, ratio, unless
from tools.speed.turns import Clock, Job, take_turns

SIZES = range(100, 1100, 50)
HARMLESS = "harmless"
# The project has pytest-benchmark, and none of the other plugins that our own tests use.
_NO_AUTOLOAD = "PYTEST_DISABLE_PLUGIN_AUTOLOAD"
_SETTINGS = f"""\
[tool.pytest.ini_options]
addopts = "-p pytest_benchmark.plugin"

[tool.drcompile]
suite = ["pytest:tests"]
env.{_NO_AUTOLOAD} = 1
# A job is stopped while others take their turns, and a probe would take that for waiting.
costs.waiting.floor = 3600
"""
_TEST = """\
import pytest
import workloads


@pytest.mark.parametrize("size", {sizes})
def test_{name}(benchmark, size):
    workloads.SIZE = size
    benchmark(workloads.{name})
"""
_DECLARED = """\
import workloads
from drcompile import benchmark


@benchmark(metric="instruction_count", variants={{str(n): {{"size": n}} for n in {sizes}}})
def {name}(size):
    workloads.SIZE = size
    return workloads.{name}
"""


def make_repository(folder: Path, settings: str = _SETTINGS, template: str = _TEST) -> Path:
    """Make a repository with a file of benchmarks for each plain workload, and a harmless edit."""
    files = {
        f"tests/test_{name}.py": template.format(name=name, sizes=SIZES) for name in plain.WORKLOADS
    }
    files |= {"pyproject.toml": settings, plain.LIBRARY: plain.library_source()}
    repo = new_repository(folder, "Add the workloads", files)
    add_branch(repo, HARMLESS, "Add comments", {plain.LIBRARY: commented(files[plain.LIBRARY])})
    return repo


def findings() -> Iterator[Finding]:
    count = len(SIZES) * len(plain.WORKLOADS)
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        folder = Path(scratch)
        release, tests = released.check_out(folder), make_repository(folder / "tests")
        old_settings = '[tool.drcompile]\nsuite = ["tests/*.py"]\n'
        declared = make_repository(folder / "declared", old_settings, _DECLARED)
        sides = [_check_out(tests, branch, folder / branch) for branch in ("main", HARMLESS)]

        ours = Job(partial(released.compare, PRESENT, tests, [HARMLESS, "--all"]), 2)
        theirs = Job(partial(released.compare, release, declared, [HARMLESS]), 10)
        callgrind = [Job(partial(_under_callgrind, side), 1) for side in sides]
        take_turns(ours, theirs, *callgrind)

    rows = ours.result.rows.values()
    unchanged = sum(row["verdict"] == "unchanged" and not row["warnings"] for row in rows)
    yield from unless(unchanged == count, f"All {count} are unchanged, with no warning")
    yield from unless(len(theirs.result.rows) == count, f"{NAME} counts all {count}")
    what, seconds = f"{count} small pytest benchmarks, all counted", ours.result.seconds
    yield at_most(f"{what}, against {NAME}", seconds, theirs.result.seconds, 0.2)
    passes = [job.result for job in callgrind]
    yield at_most(
        "The same, against one pass of each side under Callgrind", seconds, sum(passes), 1
    )
    yield ratio("The same, if those two passes ran at once", seconds, max(passes))


def _check_out(repo: Path, branch: str, tree: Path) -> Path:
    git(repo, "worktree", "add", "-q", "--detach", str(tree), branch)
    return tree


def _under_callgrind(tree: Path, clock: Clock) -> float:
    """Time one run of pytest that calls each benchmarked function once."""
    valgrind = [str(find_valgrind().launcher), "-q", "--tool=callgrind"]
    pytest = [sys.executable, "-m", "pytest", "-q", "--benchmark-disable"]
    variables = os.environ | {_NO_AUTOLOAD: "1"}
    began = clock()
    subprocess.run([*valgrind, *pytest], cwd=tree, env=variables, stdout=sys.stderr, check=True)
    return clock() - began
