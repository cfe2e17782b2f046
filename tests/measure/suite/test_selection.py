"""Which benchmarks a comparison has, and which settings are validated for a change."""

from textwrap import dedent

import pytest

from tests.support.repos import BENCHMARK, SETTINGS, benchmark, library
from tests.support.stand_in_counter import compare_natively, verdicts

AREA = dedent(BENCHMARK)
VOLUME = AREA.replace("area", "volume")
NARROW = '[tool.drcompile]\nsuite = ["benchmarks/plain.py"]\n'
TABLE = "[tool.drcompile.benchmarks.volume]\nblock-on = []\n"


def test_a_broken_file_cannot_land_by_moving_its_benchmark_to_another(make_repo):
    repo = make_repo()
    repo.branch({"benchmarks/plain.py": "def broken(:", "benchmarks/other.py": AREA})
    first = compare_natively(repo).rows[0]
    assert (first.name, first.verdict) == ("benchmarks/plain.py", "failure")


def test_a_benchmark_belongs_to_the_file_that_declares_it(make_repo):
    borrowed = "import models\nbenchmark(metric='instruction_count')(models.borrowed)\n"
    repo = make_repo(
        {
            "pyproject.toml": SETTINGS.replace("*.py", "**/*.py"),
            "benchmarks/models.py": "import shapes\ndef borrowed():\n    return shapes.work\n",
            "benchmarks/plain.py": AREA + borrowed,
            "benchmarks/deep/more.py": f"{VOLUME}import sys\nsys.path += ['benchmarks']\n"
            "import benchmarks.plain\n",
        }
    )
    result = repo.run("list")
    assert {line.split()[0]: line.split()[3] for line in result.out.splitlines()[2:]} == {
        "area": "benchmarks/plain.py:5",
        "borrowed": "benchmarks/plain.py:9",
        "volume": "benchmarks/deep/more.py:5",
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pyproject.toml": NARROW + TABLE}, '"volume" matches no benchmark'),
        ({"pyproject.toml": NARROW, "benchmarks/plain.py": ""}, "declare no benchmark"),
    ],
)
def test_a_narrower_suite_must_still_fit_its_settings(make_repo, change, message):
    repo = make_repo({"pyproject.toml": SETTINGS + TABLE, "benchmarks/more.py": VOLUME})
    repo.branch(change)
    assert message in compare_natively(repo).error


@pytest.mark.parametrize(
    ("at_merge_base", "on_main"),
    [
        (SETTINGS + TABLE, NARROW),
        (NARROW + TABLE, NARROW),
        (NARROW + "treshold = 1", NARROW),
    ],
    ids=["another suite", "a pattern that matched nothing", "a misspelt setting"],
)
def test_inherited_settings_that_main_has_replaced_are_not_validated(
    make_repo, at_merge_base, on_main
):
    repo = make_repo({"pyproject.toml": at_merge_base, "benchmarks/more.py": VOLUME})
    repo.branch({"NOTES.txt": "Words."})
    repo.git("checkout", "-q", "main")
    repo.commit({"pyproject.toml": on_main})
    repo.git("checkout", "-q", "change")
    report = compare_natively(repo)
    assert (report.error, report.outcome) == (None, "pass")


@pytest.mark.long
def test_an_exact_name_wins_over_its_reading_as_a_glob(make_repo):
    both = "".join(benchmark(options=f'name="{name}"') for name in ("a[1]", "a1"))
    table = '[tool.drcompile.benchmarks."a[1]"]\nunstable = true\n'
    repo = make_repo({"benchmarks/plain.py": both, "pyproject.toml": SETTINGS + table})
    repo.branch({"shapes.py": library(40_000)})
    assert verdicts(compare_natively(repo)) == {"a1": "regression", "a[1]": "unstable"}
    assert verdicts(compare_natively(repo, patterns=("a[1]",))) == {"a[1]": "unstable"}
    assert "a1" not in repo.run("list", "-k", "a[1]").out
    assert "a1" in repo.run("list", "-k", "a[12]").out
