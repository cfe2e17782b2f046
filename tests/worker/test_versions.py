"""The worker runs in the project's Python, which has none of our dependencies."""

import json

import pytest

from tests.support.pythons import find_python
from tests.support.repos import SETTINGS, benchmark, library

BETWEEN = [pytest.param(version, marks=pytest.mark.long) for version in ("3.11", "3.12")]


@pytest.mark.parametrize("version", ["3.10", *BETWEEN, "3.13", "3.14"])
def test_the_worker_runs_under_each_supported_python(version, make_repo, tmp_path):
    repo, file = make_repo({"shapes.py": library(2_000)}), tmp_path / "report.json"
    repo.branch({"shapes.py": library(20_000)})
    variables = {"DRCOMPILE_PYTHON": find_python(version), "DRCOMPILE_COUNTER": "valgrind"}
    # The threshold is so far off that two pairs of samples decide the verdict.
    repo.write({"pyproject.toml": SETTINGS + 'threshold = "5000%"'})
    result = repo.run("explain", "-k", "area", "--json", file, env=variables)
    assert result.status == 0, result.err
    report = json.loads(file.read_text())
    assert report["environment"]["python"].startswith(f"{version}.")
    assert report["rows"][0]["causes"][0]["function"] == "work"


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13", "3.14"])
def test_the_probe_runs_under_each_supported_python(version, make_repo):
    threaded = """
        import threading
        def helper(): ...
        def other():
            (thread := threading.Thread(target=helper)).start()
            thread.join()
    """
    more = benchmark("threaded.other", "import threaded", name="other")
    files = {"threaded.py": threaded, "benchmarks/more.py": more}
    repo = make_repo(files | {"shapes.py": f"import threaded\n{library()}"})
    repo.branch({"threaded.py": threaded.replace("...", "return 1")})
    result = repo.compare("--no-count", env={"DRCOMPILE_PYTHON": find_python(version)})
    assert result.verdicts == {"area": "unaffected", "other": "not_counted"}
