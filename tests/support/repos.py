"""Small real repositories, and the real program run in them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

SETTINGS = '[tool.drcompile]\nsuite = ["benchmarks/*.py"]\n'
BENCHMARK = """
    from drcompile import benchmark
    import shapes

    @benchmark(metric="instruction_count")
    def area():
        return shapes.work
"""


def library(turns=20_000):
    """The source of shapes.py, whose cost is in proportion to `turns`."""
    return f"def work():\n    return sum(i * i for i in range({turns}))\n"


def settings(suite, more=""):
    return f'[tool.drcompile]\nsuite = ["{suite}"]\n{more}\n'


def benchmark(call="shapes.work", imports="import shapes", name="area", options=""):
    return (
        f"{imports}\nfrom drcompile import benchmark\n"
        f'@benchmark(metric="instruction_count", {options})\ndef {name}():\n    return {call}\n'
    )


@dataclass
class Result:
    """How a command ended, and the JSON report that it wrote."""

    status: int
    out: str
    err: str
    report: dict | None = None

    @property
    def rows(self):
        return {row["name"]: row for row in self.report["rows"]}

    @property
    def verdicts(self):
        return {name: row["verdict"] for name, row in self.rows.items()}


class Repo:
    """A repository on `main`, with a library and one benchmark. A file that is None is left out."""

    def __init__(self, path, files=None):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "--initial-branch=main")
        usual = {
            "pyproject.toml": SETTINGS,
            "benchmarks/plain.py": BENCHMARK,
            "shapes.py": library(),
        }
        self.commit(usual | (files or {}))

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *args]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink(missing_ok=True)
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(dedent(content))

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def branch(self, files, name="change"):
        self.git("checkout", "-q", "-b", name)
        return self.commit(files)

    def run(self, *args, env=None):
        return drcompile(*args, cwd=self.path, env=env)

    def compare(self, *args, env=None):
        file = self.path.parent / f"{self.path.name}-report.json"
        result = self.run("compare", *args, "--json", file, env=env)
        result.report = json.loads(file.read_text())
        return result


def drcompile(*args, cwd=None, env=None):
    """Run the program in a new process, and fail if it crashes."""
    done = subprocess.run(
        [sys.executable, "-P", "-m", "drcompile", *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
    )
    assert "drcompile/cli/" not in done.stderr, f"A traceback of ours:\n{done.stderr}"
    return Result(done.returncode, done.stdout, done.stderr)
