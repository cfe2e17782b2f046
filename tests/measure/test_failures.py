"""Benchmarks that crash, hang, come and go."""

from textwrap import dedent

import pytest

from drcompile.measure.workers import client
from tests.support.repos import BENCHMARK, SETTINGS, Repo, library
from tests.support.stand_in_counter import compare_natively, verdicts

pytestmark = pytest.mark.xdist_group("failures")


def suite(*names, **calls):
    calls |= {name: f"shapes.{name}()" for name in names}
    return "from drcompile import benchmark\nimport shapes\n" + "".join(
        f'@benchmark(metric="instruction_count")\ndef {name}():\n    return lambda: {call}\n'
        for name, call in calls.items()
    )


def shapes(*working, **bodies):
    bodies |= dict.fromkeys(working, "return sum(range(9999))")
    functions = (f"def {name}():\n    {body}\n" for name, body in bodies.items())
    return "import ctypes, os, subprocess, time\n" + "".join(functions)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    kept = ("fine", "raises", "segfault", "exits", "broken", "repaired")
    broken = "raise OSError('was broken')"
    base = {
        "benchmarks/plain.py": suite(*kept, "dropped", "gone", "old_api", "badly_edited"),
        "shapes.py": shapes(
            *kept[:4], "dropped", "gone", "old_api", "badly_edited", broken=broken, repaired=broken
        ),
    }
    repo = Repo(tmp_path_factory.mktemp("failures") / "project", base)
    head = shapes(
        *("fine", "repaired", "dropped", "new_api", "fresh", "badly_edited"),
        raises="raise ValueError('no good')",
        # Its child keeps every inherited pipe open.
        segfault="os.fork() or time.sleep(600); ctypes.string_at(0)",
        exits="os._exit(0)",
        broken=broken,
    )
    calls = {"old_api": "shapes.new_api()", "badly_edited": "1 / 0", "new_and_broken": "1 / 0"}
    repo.branch({"shapes.py": head, "benchmarks/plain.py": suite(*kept, "fresh", **calls)})
    return {row.name: row for row in compare_natively(repo).rows}


@pytest.mark.parametrize(
    ("name", "verdict", "error"),
    [
        ("fine", "unaffected", None),
        ("raises", "failure", "ValueError: no good"),
        ("segfault", "failure", "SIGSEGV"),
        ("exits", "failure", "exited with status 0"),
        ("broken", "broken_trunk", "was broken"),
        ("repaired", "fixed", None),
        ("dropped", "removed", None),
        ("gone", "changed", "has no attribute 'gone'"),
        ("old_api", "changed", "has no attribute 'old_api'"),
        ("badly_edited", "failure", "ZeroDivisionError"),
        ("fresh", "new", None),
        ("new_and_broken", "failure", "ZeroDivisionError"),
    ],
)
def test_each_benchmark_gets_its_own_verdict(rows, name, verdict, error):
    assert rows[name].verdict == verdict
    assert error in rows[name].error if error else rows[name].error is None


def test_a_hang_is_a_failure(make_repo, monkeypatch):
    start_benchmark = client.ForkServer.start_benchmark

    def patient(server, file, name, seconds, **options):
        # Only head hangs, so the side that works is never in a race with the timeout.
        return start_benchmark(
            server, file, name, seconds if server.side.name == "head" else 3600, **options
        )

    monkeypatch.setattr(client.ForkServer, "start_benchmark", patient)
    repo = make_repo({"pyproject.toml": f"{SETTINGS}timeout = 0.2"})
    repo.branch({"shapes.py": shapes(work="time.sleep(3600)")})
    (row,) = compare_natively(repo).rows
    assert (row.verdict, row.error[:21]) == ("failure", "Timed out after 0.2 s")


def test_an_error_names_the_file_as_the_repository_does(rows):
    assert 'File "shapes.py", line' in rows["raises"].error


@pytest.mark.parametrize(
    "change",
    [
        {"benchmarks/plain.py": "def broken(:"},
        {"benchmarks/extra.py": "import no_such_module"},
        {"shapes.py": "raise ImportError('no')"},
    ],
)
def test_a_file_that_no_longer_imports_blocks(make_repo, change):
    repo = make_repo()
    repo.branch(change)
    report = compare_natively(repo)
    assert (report.outcome, report.rows[0].verdict) == ("blocked", "failure")


def test_a_renamed_benchmark_is_still_measured_under_its_old_name(make_repo):
    repo = make_repo()
    renamed = BENCHMARK.replace("def area", "def surface")
    repo.branch({"benchmarks/plain.py": None, "benchmarks/other.py": renamed})
    rows = {row.name: row for row in compare_natively(repo, skippable=()).rows}
    assert (rows["area"].verdict, rows["area"].gates, rows["area"].pairs > 0) == (
        "removed",
        True,
        True,
    )
    assert rows["surface"].verdict == "unchanged"


def test_the_merge_bases_helpers_run_on_both_sides(make_repo):
    source = dedent(BENCHMARK).replace("shapes.work", "helper.call") + "import helper\n"
    files = {
        "benchmarks/plain.py": source,
        "benchmarks/helper.py": "from shapes import work as call",
    }
    repo = make_repo(files)
    repo.branch({"benchmarks/helper.py": "call = int", "shapes.py": "def work(): 1 / 0"})
    assert verdicts(compare_natively(repo)) == {"area": "changed"}


def test_a_change_older_than_the_suite_gets_the_target_branchs(make_repo):
    repo = make_repo({"benchmarks/plain.py": None, "pyproject.toml": None})
    repo.branch({"shapes.py": library(10)})
    repo.git("checkout", "-q", "main")
    repo.commit({"benchmarks/plain.py": BENCHMARK, "pyproject.toml": SETTINGS})
    repo.git("checkout", "-q", "change")
    (row,) = compare_natively(repo).rows
    assert (row.name, row.verdict) == ("area", "improvement")


@pytest.mark.parametrize(
    ("base", "head", "message"),
    [
        ({"benchmarks/plain.py": "x = 1"}, {}, "declare no benchmark"),
        ({"benchmarks/plain.py": None}, {}, "matches no Python file"),
        ({"shapes.py": "def work(): 1 / 0"}, {}, "Nothing was measured"),
        (
            {"benchmarks/plain.py": suite(alone="1").replace("import shapes", "")},
            {},
            "is meaningless",
        ),
        ({}, {"benchmarks/twin.py": BENCHMARK}, "benchmarks/plain.py:5 and benchmarks/twin.py:5"),
        ({}, {"pyproject.toml": SETTINGS + "treshold = 1"}, 'Did you mean "threshold"'),
        (
            {},
            {"pyproject.toml": SETTINGS + '[tool.drcompile.benchmarks.aera]\nthreshold = "2%"'},
            'matches no benchmark. Did you mean "area"',
        ),
    ],
)
def test_a_comparison_with_nothing_to_measure_is_an_error(make_repo, base, head, message):
    repo = make_repo(base)
    repo.branch(head)
    report = compare_natively(repo)
    assert report.outcome == "error"
    assert message in report.error


def test_a_forked_child_is_reported_and_its_exit_status_is_ignored(make_repo):
    repo = make_repo()
    source = """
        from os import fork, wait
        def work():
            if not fork():
                raise SystemExit(3)
            assert wait()[1] >> 8 == 3
    """
    repo.branch({"shapes.py": source})
    (row,) = compare_natively(repo).rows
    assert not row.blocks
    assert [(stat.kind, stat.base, stat.head) for stat in row.work] == [("child_processes", 0, 1)]


def test_text_that_is_not_utf8_still_gives_a_report(make_repo):
    repo = make_repo()
    crash = r"def work(): raise OSError('\udcff')"
    repo.branch({"shapes.py": crash, "benchmarks/\udcff.txt": "Data."})
    assert "OSError" in compare_natively(repo).model_dump_json()
