"""In any layout, a change that slows a plain checkout of head never passes without a warning."""

import random
import subprocess
import sys
from dataclasses import dataclass

import pytest

from tests.support.projects import environment
from tests.support.repos import Repo, benchmark, settings
from tests.support.stand_in_counter import compare_natively

# The folder on the import path, the library's package, and whether that has __init__.py files.
LIBRARIES = {
    "flat": ("", "acme", True),
    "src": ("src/", "acme", True),
    "namespace": ("src/", "acme.ledger", False),
    "flat namespace": ("", "acme.ledger", False),
    "named perf": ("", "acme.perf", True),
    "nested": ("libs/one/", "acme.ledger", False),
}
SUITES = [
    "benchmarks",
    "tests/speed",
    "tools/perf",
    "{package}",
    "{package}/tests",
    "{package}/perf",
]
CHANGES = [
    "code",
    "data",
    "new module",
    "link target",
    "link",
    "helper",
    "helper's data",
    "comment",
]

# What a plain checkout does: its own files, with no help from Dr. Compile.
PLAIN_RUN = """
import builtins, os, runpy, sys, types
file, root = sys.argv[1:]
sys.path[:0] = [os.path.dirname(file), root]
sys.modules["drcompile"] = types.SimpleNamespace(benchmark=lambda **_: lambda set_up: set_up)
print(runpy.run_path(file)["area"]()())
"""


def turns(number):
    return f"def work():\n    return sum(1 for _ in range({number}))\n"


def reads(name):
    size = f"int((pathlib.Path(__file__).parent / {name!r}).read_text())"
    return f"import pathlib\n{turns(size)}"


@dataclass
class Project:
    repo: Repo
    root: str
    package: str
    suite: str

    def plain_cost(self):
        command = [
            sys.executable,
            "-BIS",
            "-c",
            PLAIN_RUN,
            f"{self.suite}/speed.py",
            self.root or ".",
        ]
        return int(subprocess.check_output(command, cwd=self.repo.path))

    def link(self, target, absolute):
        link = self.repo.path / self.package / "linked.py"
        link.unlink(missing_ok=True)
        top = f"{self.repo.path}/" if absolute else "../" * (self.package.count("/") + 1)
        link.symlink_to(top + target)


def generate(folder, draw, library, suite):
    root, name, has_init = LIBRARIES[library]
    package = root + name.replace(".", "/")
    suite = suite.format(package=package)
    more = draw.choice(["", "", "helpers = []", f'helpers = ["{suite}"]'])
    if library == "nested":
        # Nothing finds this layout, so the user installs it: for each side, or once for both.
        python = environment(folder / "own", {"acme.pth": f"{folder}/project/{root}"})
        install = f"echo $PWD/{root} > $(echo $VIRTUAL_ENV/lib/*/site-packages)/acme.pth"
        more += "\n" + draw.choice([f'setup = "{install}"', f'python = "{python}"'])
    imports = f"import aid\nfrom {name} import core, linked, sized"
    call = "lambda: core.work() + linked.work() + sized.work() + aid.work()"
    files = {
        "benchmarks/plain.py": None,
        "pyproject.toml": settings(f"{suite}/speed.py", more),
        f"{suite}/speed.py": benchmark(call, imports),
        f"{suite}/aid.py": reads("aid.txt"),
        f"{suite}/aid.txt": "100",
        f"{package}/core.py": turns(100),
        f"{package}/sized.py": reads("size.txt"),
        f"{package}/size.txt": "100",
        "real/small.py": turns(100),
        "real/large.py": turns(300),
    }
    if has_init:
        files |= {f"{package}/__init__.py": "", f"{root}acme/__init__.py": ""}
    project = Project(Repo(folder / "project", files), root, package, suite)
    project.link("real/small.py", draw.random() < 0.5)
    project.repo.commit({})
    return project


def change(project, draw, kind):
    """Returns the paths that it changes."""
    package, suite = project.package, project.suite
    if kind == "link":
        project.link("real/large.py", draw.random() < 0.5)
    files = {
        "code": {f"{package}/core.py": turns(300)},
        "data": {f"{package}/size.txt": "300"},
        "new module": {
            f"{package}/perf_counters.py": turns(300),
            f"{package}/core.py": "from .perf_counters import work\n",
        },
        "link target": {"real/small.py": turns(300)},
        "helper": {f"{suite}/aid.py": turns(300)},
        "helper's data": {f"{suite}/aid.txt": "300"},
        "comment": {
            f"{package}/core.py": f"# Counts.\n{turns(100)}",
            f"{suite}/NOTES.md": "Words.",
        },
    }
    project.repo.branch(files.get(kind, {}))
    return set(project.repo.git("diff", "--name-only", "main").split("\n"))


# `make test` takes every other seed, starting one later for each kind of change.
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.long] * ((seed + seed // len(LIBRARIES)) % 2))
    for seed in range(48)
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long
def test_a_slowdown_is_never_missed_and_a_harmless_edit_passes(tmp_path, seed):
    draw = random.Random(seed)
    # Each library meets each change once, in a suite folder and with settings that are drawn.
    library, kind = list(LIBRARIES)[seed % len(LIBRARIES)], CHANGES[seed // len(LIBRARIES) % 8]
    project = generate(tmp_path, draw, library, draw.choice(SUITES))
    before = project.plain_cost()
    changed = change(project, draw, kind)
    slower = project.plain_cost() > before
    assert slower == (kind != "comment")

    report = compare_natively(project.repo)
    named = {file.path for file in report.unmeasured}
    assert named <= changed
    if report.error:
        assert "not from the checkout's" in report.error or "is meaningless" in report.error
    elif slower:
        assert [row.verdict for row in report.rows] == ["regression"] or named
    else:
        assert [row.verdict for row in report.rows] == ["unaffected"]
    # Only what is in the suite's own folder may go unmeasured.
    assert all(path.startswith(f"{project.suite}/") for path in named)
