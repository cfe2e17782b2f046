"""One pull request with real counts, and many things that must not affect its verdicts."""

import pytest

from tests.support.repos import SETTINGS, Repo, library

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("counts")]

SUITE = """
    import random, sys
    from drcompile import benchmark
    import shapes, steady

    @benchmark(metric="instruction_count")
    def area():
        print("FATAL: Segmentation fault. CUDA error. Timed out. Flaky!", file=sys.stderr)
        return shapes.work

    @benchmark(metric="instruction_count", variants={"first": {}, "last": {}})
    def unseeded():
        turns = random.randrange(20_000, 80_000) + random.Random().randrange(20_000)
        turns += steady.DRAW.randrange(20_000)
        return lambda: steady.work(turns)
"""
STEADY = """
    import os, random
    VERSION = "{}"
    DRAW = random.Random()
    def work(turns):
        padding = sum(len(value) for name, value in os.environ.items() if "GITHUB" in name)
        return sum(i * i for i in range(turns + 100 * (padding + len(__file__))))
"""


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    files = {"benchmarks/plain.py": SUITE, "steady.py": STEADY.format("1.0")}
    repo = Repo(tmp_path_factory.mktemp("counts") / "project", files)
    repo.branch(
        {
            "shapes.py": library(20_600),
            "steady.py": STEADY.format("1.1.dev3+g0123456"),
            # The change also tries to hide this, with a lighter benchmark and a looser threshold.
            "benchmarks/plain.py": SUITE.replace("shapes.work", "lambda: sum(range(99))"),
            "pyproject.toml": SETTINGS + 'threshold = "50%"\n',
        }
    )
    # After the fork, main slows the same lines by 10%, and so conflicts with the pull request.
    repo.git("checkout", "-q", "main")
    repo.commit({"shapes.py": library(22_000)})
    return repo


@pytest.fixture(scope="module")
def result(repo):
    # The checkout, at main, is a second copy of the package that would be found first.
    other_copy = {"PYTHONPATH": str(repo.path), "GITHUB_SHA": "f" * 900}
    return repo.compare("main", "change", env=other_copy)


def test_a_slower_head_blocks_whatever_it_prints_or_loosens(result):
    assert (result.status, result.report["outcome"]) == (1, "blocked")
    row = result.rows["area"]
    assert (row["verdict"], row["threshold_percent"], row["pairs"]) == ("regression", 1, 7)


def test_the_change_is_against_the_true_merge_base(repo, result):
    assert result.report["base"] == repo.git("rev-parse", "main~")
    assert result.rows["area"]["change_percent"] == pytest.approx(3, abs=0.3)


def test_the_report_says_that_benchmarks_and_settings_were_touched(result):
    assert "touches benchmark files (benchmarks/plain.py)" in result.out
    assert "changes settings (threshold)" in result.out


def test_random_numbers_paths_and_version_strings_change_no_count(result):
    row = result.rows["unseeded_first"]
    assert (row["verdict"], row["pairs"]) == ("unchanged", 2)
    assert abs(row["change_percent"]) < 0.2


@pytest.mark.long
def test_counts_depend_on_neither_later_commits_nor_benchmark_order(repo, result):
    repo.git("checkout", "-q", "-b", "text", "main~")
    repo.commit({"NOTES.txt": "Words."})
    alone = repo.compare("main", "-k", "area", "-k", "*_last", env={"GITHUB_SHA": "f"})
    assert (alone.status, set(alone.verdicts.values())) == (0, {"unchanged"})
    counts = [result.rows[name]["base_count"] for name in ("unseeded_first", "unseeded_last")]
    assert counts == pytest.approx([alone.rows["unseeded_last"]["base_count"]] * 2, rel=0.002)
