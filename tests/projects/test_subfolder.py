"""A project whose settings are in a subfolder of the repository."""

import json

import pytest

from drcompile.config_file import parse_settings
from drcompile.suite_files import suite_files
from tests.support.repos import BENCHMARK, SETTINGS, drcompile, library, settings
from tests.support.stand_in_counter import compare_natively, verdicts

NO_ROOT = {"pyproject.toml": None, "benchmarks/plain.py": None, "shapes.py": None}
PROJECT = {
    "pkgs/a/pyproject.toml": SETTINGS,
    "pkgs/a/src/shapes.py": library(),
    "pkgs/a/benchmarks/plain.py": BENCHMARK,
}


def test_the_nearest_settings_apply_and_the_root_refuses_to_ignore_them(make_repo, tmp_path):
    repo = make_repo(NO_ROOT | PROJECT)
    repo.branch({"pkgs/a/src/shapes.py": library(23_000)})
    report = tmp_path / "report.json"
    done = drcompile("compare", "--no-count", "--json", report, cwd=repo.path / "pkgs/a/src")
    (row,) = json.loads(report.read_text())["rows"]
    assert (done.status, row["name"], row["verdict"]) == (0, "area", "not_counted")
    assert "CI takes its settings" not in done.err
    at_root = repo.run("list")
    assert at_root.status == 2
    assert "The settings are in pkgs/a/pyproject.toml" in at_root.err


@pytest.mark.long
def test_setup_and_pytest_run_in_the_folder_and_the_tests_come_from_the_merge_base(make_repo):
    test = """
        import shapes
        def test_area(benchmark):
            assert open("size.txt").read() == "1"
            benchmark(shapes.work)
        def test_other(benchmark):
            raise ValueError
    """
    entry = "pytest:tests --deselect tests/test_shapes.py::test_other"
    more = "env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1"
    files = {"pkgs/a/pyproject.toml": settings(entry, more), "pkgs/a/size.txt": "1"}
    repo = make_repo(NO_ROOT | PROJECT | files | {"pkgs/a/tests/test_shapes.py": test})
    hidden = test.replace("shapes.work", "int").replace('"size.txt"', '"./size.txt"')
    repo.branch({"pkgs/a/src/shapes.py": library(23_000), "pkgs/a/tests/test_shapes.py": hidden})
    report = compare_natively(repo, directory="pkgs/a")
    assert verdicts(report) == {"tests/test_shapes.py::test_area": "regression"}
    once = drcompile("run", "--no-count", cwd=repo.path / "pkgs/a")
    assert (once.status, "tests/test_shapes.py::test_area" in once.out) == (0, True)


def test_a_change_to_a_sibling_that_setup_installs_is_measured(make_repo):
    site = "$(python -c 'import site; print(site.getsitepackages()[0])')"
    setup = f"setup = '''cp ../b/corners.py {site}'''"
    files = {
        "pkgs/a/pyproject.toml": SETTINGS + setup,
        "pkgs/a/src/shapes.py": "from corners import work",
        "pkgs/b/corners.py": library(),
    }
    repo = make_repo(NO_ROOT | PROJECT | files)
    repo.branch({"pkgs/b/corners.py": library(23_000)})
    assert verdicts(compare_natively(repo, directory="pkgs/a")) == {"area": "regression"}


@pytest.mark.parametrize(
    ("suite", "held_back"),
    [
        ("tests/perf/*.py", ["tests/perf/x.py", "tests/shared.py"]),
        ("./tests\\\\perf/", ["tests/perf/x.py", "tests/shared.py"]),
        ("pytest:tests/perf -k 'a or b'", ["tests/perf/x.py", "tests/shared.py"]),
        ("speed.py", ["speed.py"]),
        ("pytest:.", []),
    ],
)
def test_the_helpers_are_chosen_from_the_projects_folder_down(suite, held_back):
    # A folder above the project that is named like a suite's must not hold the library back.
    own = parse_settings(settings(suite).encode(), directory="benchmarks/my perf").of()
    names = ["shapes.py", "speed.py", "tests/perf/x.py", "tests/shared.py"]
    found = suite_files(own, [f"benchmarks/my perf/{name}" for name in names])
    assert found == {f"benchmarks/my perf/{name}" for name in held_back}
