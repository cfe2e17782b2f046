"""Plain benchmarks share the start of a process, and count as if each had run alone."""

from collections import defaultdict

import pytest

from tests.support.repos import library, settings
from tests.support.stand_in_counter import compare_natively, verdicts

NO_PLUGINS = "env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1"


def declared(top, **calls):
    """A file with this top-level code, and a benchmark for each call."""
    return f"import os, shapes\nfrom drcompile import benchmark\n{top}\n" + "".join(
        f'@benchmark(metric="instruction_count")\ndef {name}():\n    return lambda: {call}\n'
        for name, call in calls.items()
    )


def compare(make_repo, files, head=None, **fields):
    repo = make_repo({"shapes.py": library(2000)} | files)
    repo.branch(head or {"shapes.py": library(2000) + "# A remark.\n"})
    return repo, compare_natively(repo, **{"skippable": ()} | fields)


def test_a_file_is_imported_for_each_run_and_not_for_each_benchmark(make_repo, tmp_path):
    top = f"""
IMPORTER = os.getpid()
def note(name):
    with open({str(tmp_path / "log")!r}, "a") as file:
        print(name, IMPORTER, os.getpid(), file=file)
    shapes.work()
"""
    calls = {name: f"note({name!r})" for name in "abcd"}
    _, report = compare(make_repo, {"benchmarks/plain.py": declared(top, **calls)})
    assert set(verdicts(report).values()) == {"unchanged"}
    runs = {tuple(line.split()) for line in (tmp_path / "log").read_text().splitlines()}
    by_importer = defaultdict(list)
    for name, importer, _ in runs:
        by_importer[importer].append(name)
    assert all(len(names) == len(set(names)) for names in by_importer.values())
    assert len({process for *_, process in runs}) == len(runs) >= 2 * len(by_importer)


def test_a_test_counts_the_same_in_a_batch_as_alone(make_repo):
    test = """
        import random, pytest
        SIZE = random.randrange(1000, 9000)
        @pytest.mark.parametrize("times", [1, 2])
        def test_sum(benchmark, times, offset):
            benchmark(lambda: [abs(n) for n in range(SIZE * times + offset)])
    """
    conftest = """
        import random, pytest, shapes
        random.seed(7)
        @pytest.fixture
        def offset():
            return 500
    """
    files = {"tests/test_a.py": test, "tests/test_b.py": test, "tests/conftest.py": conftest}
    files |= {"pyproject.toml": settings("pytest:tests", NO_PLUGINS), "benchmarks/plain.py": None}
    repo, together = compare(make_repo, files)
    name = "tests/test_b.py::test_sum[2]"
    (alone,) = compare_natively(repo, patterns=(name,)).rows
    assert {row.name: row.head_count for row in together.rows}[name] == alone.head_count
    assert len(together.rows) == 4


def test_what_one_benchmark_keeps_cannot_hide_a_slowdown_in_the_next(make_repo):
    top = """
import pathlib, tempfile
FOLDER, done = pathlib.Path(tempfile.mkdtemp()), []
def fill():
    done.append(True)
    (FOLDER / "cache").touch()
def use():
    assert not done and not (FOLDER / "cache").exists()
    shapes.work()
"""
    files = {"benchmarks/plain.py": declared(top, a="fill()", b="use()", c="fill()")}
    _, report = compare(make_repo, files, {"shapes.py": library(2200)})
    assert verdicts(report) == {"a": "unchanged", "b": "regression", "c": "unchanged"}


@pytest.mark.parametrize(
    ("top", "call"),
    [
        (
            "file = open(shapes.__file__, 'rb', 0)",
            "[shapes.work() for _ in range(file.read(1)[0])]",
        ),
        (
            "import concurrent.futures as f\npool = f.ThreadPoolExecutor(1)\npool.submit(int)",
            "pool.submit(int).result(5) + shapes.work()",
        ),
        (
            "import mmap\nused = mmap.mmap(-1, 1)",
            "[shapes.work() for _ in range(used[0] or 9)] + [used.__setitem__(0, used[0] + 1)]",
        ),
        ("PID = os.getpid()", "shapes.work() / (PID == os.getpid())"),
    ],
    ids=["an open file", "a thread", "shared memory", "a process ID"],
)
def test_what_a_fork_would_share_or_lose_makes_no_difference(make_repo, top, call):
    files = {"benchmarks/plain.py": declared(top, a=call, b=call), "shapes.py": library(50)}
    _, report = compare(make_repo, files, {"shapes.py": library(50) + "# A remark.\n"})
    first, second = report.rows
    assert (first.error, second.error) == (None, None)
    assert first.head_count == pytest.approx(second.head_count, rel=0.001)


def test_a_crash_fails_only_its_own_benchmark(make_repo):
    calls = {"a": "shapes.work()", "b": "shapes.other()", "c": "shapes.work()"}
    files = {"benchmarks/plain.py": declared("", **calls)}
    files["shapes.py"] = library(2000) + "def other():\n    return work()\n"
    head = {"shapes.py": library(2000) + "def other():\n    __import__('os').abort()\n"}
    _, report = compare(make_repo, files, head)
    assert verdicts(report) == {"a": "unchanged", "b": "failure", "c": "unchanged"}


def test_a_child_that_native_code_ran_on_import_keeps_benchmarks_counted(make_repo):
    top = "import ctypes\nctypes.CDLL(None).system(b'true')"
    files = {"benchmarks/plain.py": declared(top, a="shapes.work()", b="shapes.work()")}
    files["shapes.py"] = library(2000) + "def unused():\n    return 1\n"
    head = {"shapes.py": files["shapes.py"].replace("return 1", "return 2")}
    _, report = compare(make_repo, files, head, skippable=None)
    assert verdicts(report) == {"a": "unchanged", "b": "unchanged"}
