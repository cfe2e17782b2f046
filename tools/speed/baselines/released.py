"""Running `drcompile compare` from this checkout, or from release 0.1.0."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drcompile.git.run import git
from tools.speed.turns import Clock

COMMIT, NAME = "18edf74", "release 0.1.0"
PRESENT = Path(__file__).parents[3]


@dataclass(frozen=True)
class Run:
    seconds: float
    rows: dict[str, dict[str, Any]]
    """The rows of the JSON report, by name."""

    @property
    def verdicts(self) -> set[str]:
        return {row["verdict"] for row in self.rows.values()}


def check_out(folder: Path, commit: str = COMMIT) -> Path:
    """Check out another version, and have it build its counter so that no timing includes that."""
    tree = folder / "released"
    git(folder, "clone", "-q", "--shared", "--no-checkout", str(PRESENT), str(tree))
    git(tree, "checkout", "-q", commit)
    for each in (tree, PRESENT):
        subprocess.run(_command("doctor"), cwd=folder, env=_variables(each), capture_output=True)
    return tree


def compare(tree: Path, repo: Path, arguments: Sequence[str], clock: Clock) -> Run:
    """Time a comparison with `main`, by the Dr. Compile that is checked out in `tree`."""
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as folder:
        report = Path(folder, "report.json")
        command = _command("compare", "main", *arguments, "--json", str(report))
        began = clock()
        if (
            subprocess.run(command, cwd=repo, env=_variables(tree), stdout=sys.stderr).returncode
            > 1
        ):
            sys.exit("The comparison failed. Its error is above.")
        seconds = clock() - began
        return Run(seconds, {row["name"]: row for row in json.loads(report.read_text())["rows"]})


def _command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "drcompile", *arguments]


def _variables(tree: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(tree / "bot"), "DRCOMPILE_COUNTER": "valgrind"}
