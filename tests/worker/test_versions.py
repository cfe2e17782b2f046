"""The worker runs in the project's Python, which has none of our dependencies."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.repos import SETTINGS, library


def find_python(version):
    managed = [
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
        *Path.home().glob(f".local/share/uv/python/cpython-{version}.*/bin/python3"),
    ]
    for python in filter(None, [*managed, shutil.which(f"python{version}")]):
        if subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return str(python)
    return pytest.skip(f"Python {version} is not installed")


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_worker_runs_under_each_supported_python(version, make_repo, tmp_path):
    repo, file = make_repo({"shapes.py": library(2_000)}), tmp_path / "report.json"
    repo.branch({"shapes.py": library(20_000)})
    variables = {"DRCOMPILE_PYTHON": find_python(version), "DRCOMPILE_COUNTER": "valgrind"}
    # A limit that is far off, so that two pairs settle it.
    repo.write({"pyproject.toml": SETTINGS + 'threshold = "5000%"'})
    result = repo.run("explain", "-k", "area", "--json", file, env=variables)
    assert result.status == 0, result.err
    report = json.loads(file.read_text())
    assert report["environment"]["python"].startswith(f"{version}.")
    assert report["rows"][0]["causes"][0]["function"] == "work"
