"""`--base-python` and `--head-python`: two installed environments, and one tree."""

import json

import pytest

from tests.support.projects import environment, prepared, value
from tests.support.repos import BENCHMARK, SETTINGS, drcompile, library


def with_release(folder, version, source=""):
    metadata = f"Metadata-Version: 2.1\nName: shapes\nVersion: {version}\n"
    files = {"shapes.py": source, f"shapes-{version}.dist-info/METADATA": metadata}
    return environment(folder, files)


@pytest.mark.long
def test_each_side_runs_its_own_release_and_the_move_comes_first(make_repo, tmp_path):
    repo = make_repo({"shapes.py": None, "pyproject.toml": SETTINGS + 'setup = "false"'})
    with_release(tmp_path / "old", "1.0", library())
    with_release(tmp_path / "new", "1.1", "raise RuntimeError('Only in 1.1.')")
    result = repo.compare("--base-python", "../old", "--head-python", "../new/bin/python")
    assert (result.status, result.verdicts) == (1, {"area": "failure"})
    assert "Only in 1.1." in result.rows["area"]["error"]
    assert result.out.index("shapes 1.0 → 1.1") < result.out.index("area")


def test_both_environments_get_byte_code(make_repo, tmp_path):
    repo = make_repo({"shapes.py": None, "benchmarks/plain.py": BENCHMARK})
    pythons = {side: str(with_release(tmp_path / side, "1.0")) for side in ("base", "head")}
    with prepared(repo, pythons=pythons):
        assert len(list(tmp_path.glob("*/lib/*/site-packages/__pycache__/shapes.*.pyc"))) == 2


def test_outside_a_repository_the_environments_are_what_is_checked(tmp_path):
    with_release(tmp_path / "old", "1.0")
    options = ("--base-python", "old", "--head-python", "typo/bin/python", "--json", "report.json")
    result = drcompile("compare", *options, cwd=tmp_path)
    assert result.status == 2
    error = json.loads((tmp_path / "report.json").read_text())["error"]
    assert f"There is no Python at {tmp_path}/typo/bin/python" in error


def test_a_named_environment_stands_in_for_set_up(make_repo, tmp_path):
    repo = make_repo({"shapes.py": None, "pyproject.toml": SETTINGS + 'setup = "false"'})
    result = repo.run("list", "--python", with_release(tmp_path / "own", "1.0"))
    assert (result.status, "area" in result.out) == (0, True)


def test_each_checkout_comes_before_an_editable_install_of_the_working_tree(make_repo, tmp_path):
    repo = make_repo({"src/figures.py": "VALUE = 1"})
    repo.branch({"src/figures.py": "VALUE = 2"})
    own = str(environment(tmp_path / "own", {"project.pth": str(repo.path / "src")}))
    with prepared(repo, pythons={"base": own, "head": own}) as (base, head, _):
        assert (value(base, "figures"), value(head, "figures")) == ("1", "2")


@pytest.mark.long
def test_one_environment_for_both_sides_says_that_a_new_dependency_is_not_seen(make_repo, tmp_path):
    repo = make_repo({"pyproject.toml": SETTINGS + 'setup = "false"'})
    repo.branch({"requirements.txt": "shapes==2"})
    own = environment(tmp_path / "own", {})
    result = repo.compare("main", "--base-python", own, "--head-python", own)
    (note,) = result.report["notes"]
    assert "`requirements.txt` changes, but no `setup` ran" in note
