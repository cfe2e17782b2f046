"""What a user has for finding out why a run failed."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.repos import BENCHMARK, SETTINGS

PRINTS = {"benchmarks/plain.py": f"{dedent(BENCHMARK)}\nprint('::error::loaded the benchmarks')"}


def test_there_is_no_debug_log_by_default(make_repo):
    result = make_repo(PRINTS).run("list")
    assert result.status == 0
    assert "debug " not in result.err
    assert "loaded the benchmarks" not in result.err


@pytest.mark.parametrize(("options", "variables"), [(["-v"], {}), ([], {"RUNNER_DEBUG": "1"})])
def test_the_debug_log_shows_what_a_benchmark_prints_as_text(make_repo, options, variables):
    result = make_repo(PRINTS).run("list", *options, env=variables | {"MY_TOKEN": "s3cr3t-value"})
    assert result.status == 0
    assert re.search(r"^debug .*loaded the benchmarks", result.err, re.MULTILINE)
    assert not re.search(r"^\s*::", result.err, re.MULTILINE)
    assert "s3cr3t-value" not in result.err


def test_the_debug_log_has_all_of_a_failed_setups_output_without_secrets(make_repo):
    setup = 'setup = "echo first $MY_TOKEN; seq 500; exit 3"\nenv = ["MY_TOKEN"]'
    repo = make_repo({"pyproject.toml": SETTINGS + setup})
    result = repo.run("list", "-v", env={"MY_TOKEN": "s3cr3t-value"})
    assert result.status == 2
    assert "setup on head: first ***\n" in result.err
    assert "s3cr3t-value" not in result.err


@pytest.mark.parametrize("keep", [True, False])
def test_the_workspace_of_a_failed_setup_is_kept_only_if_asked(make_repo, tmp_path, keep):
    repo = make_repo({"pyproject.toml": f'{SETTINGS}setup = "echo no compiler; exit 3"'})
    (scratch := tmp_path / "scratch").mkdir()
    result = repo.run("list", *["--keep-workspace"] * keep, env={"TMPDIR": str(scratch)})
    assert result.status == 2
    workspaces = list(scratch.glob("drcompile-*"))
    assert len(workspaces) == keep
    if keep:
        assert f"The workspace is kept in {workspaces[0].resolve()}." in result.err
        assert Path(workspaces[0], "head/setup.log").read_text() == "no compiler\n"
