"""Comparing a project's own pytest tests, in real pytest."""

import pytest

from tests.reach.test_no_count import NO_VALGRIND
from tests.support.stand_in_counter import compare_natively, verdicts

LIBRARY = """
    READY = True
    def work(turns=3000):
        return sum([abs(n) for n in range(turns)])
    def prepare():
        return len([abs(n) for n in range(3000)])
"""
SLOWER = LIBRARY.replace("sum([", "sum([abs(0) + abs(0) + ")
ONE_TEST = "import shapes\ndef test_area(benchmark):\n    assert benchmark(shapes.work) > 0\n"


@pytest.fixture
def project(make_repo):
    def make(files, entry="tests", more=""):
        # Otherwise each process would import every plugin that this project's own tests use.
        no_plugins = "env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1"
        settings = f'[tool.drcompile]\nsuite = ["pytest:{entry}"]\n{no_plugins}\n{more}\n'
        usual = {"pyproject.toml": settings, "shapes.py": LIBRARY, "benchmarks/plain.py": None}
        return make_repo(usual | files)

    return make


def by_test(report):
    return {name.partition("::")[2] or name: each for name, each in verdicts(report).items()}


def test_only_the_benchmarked_call_or_the_marked_body_is_counted(project):
    conftest = """
        import pytest, shapes
        @pytest.fixture(scope="session")
        def size():
            return shapes.prepare()
    """
    tests = """
        import pytest, shapes

        class TestShapes:
            @pytest.mark.parametrize("times", [1])
            def test_fixture(self, benchmark, size, times, tmp_path):
                (tmp_path / "out").write_text("")
                assert benchmark(shapes.work, turns=size * times) > 0

        @pytest.mark.benchmark
        def test_marked(size):
            assert shapes.work(size) > 0

        def test_pedantic(benchmark):
            setup = lambda: ((shapes.work() and 3000,), {})
            assert benchmark.pedantic(lambda n: list(map(abs, range(n))), setup=setup, rounds=9)

        def test_that_counts_nothing():
            assert shapes.work()

        def test_skipped(benchmark):
            pytest.skip("no GPU")

        @pytest.mark.slow
        def test_deselected(benchmark):
            benchmark(shapes.work)
    """
    pytest_settings = '[tool.pytest.ini_options]\npython_files = "check_*.py"\nmarkers = ["slow"]\n'
    files = {"conftest.py": conftest, "tests/check_shapes.py": tests}
    repo = project(files, "tests -m 'not slow' --strict-markers", pytest_settings)
    repo.branch({"shapes.py": SLOWER})
    report = compare_natively(repo)
    assert by_test(report) == {
        "TestShapes::test_fixture[1]": "regression",
        "test_marked": "regression",
        "test_pedantic": "unchanged",
        "test_skipped": "skipped",
    }
    assert "pytest skips it: no GPU." in [row.note for row in report.rows]


def test_the_installed_plugins_keep_their_options_and_do_not_run(project):
    options = "-p pytest_benchmark.plugin --benchmark-skip -p pytest_codspeed.plugin --codspeed"
    tests = f"{ONE_TEST}    assert benchmark.disabled\n"
    repo = project({"tests/test_a.py": tests, "pytest.ini": f"[pytest]\naddopts = {options} -n 2"})
    result = repo.run("run", "--no-count", "-k", "test_area")
    assert result.status == 2
    assert "pytest refuses its arguments or settings: unrecognized arguments: -n" in result.err

    repo.write({"pytest.ini": f"[pytest]\naddopts = {options} -p xdist.plugin -n 2"})
    result = repo.run("run", "--no-count", "-k", "test_area")
    assert result.status == 0, result.err
    assert "tests/test_a.py::test_area" in result.out


def test_a_test_can_be_unaffected_with_pytest_benchmark_installed(project):
    ini = "[pytest]\naddopts = -p pytest_benchmark.plugin"
    repo = project({"tests/test_a.py": ONE_TEST, "pytest.ini": ini})
    repo.branch({"shapes.py": LIBRARY.replace("len([", "sum([")})
    assert by_test(compare_natively(repo)) == {"test_area": "unaffected"}


def test_a_pull_request_cannot_edit_its_tests_to_pass(project):
    repo = project({"tests/test_a.py": ONE_TEST, "conftest.py": ""})
    skip_all = "def pytest_runtest_setup():\n    import pytest\n    pytest.skip()\n"
    smaller = ONE_TEST.replace("shapes.work", "shapes.work, 10")
    repo.branch({"shapes.py": SLOWER, "tests/test_a.py": smaller, "conftest.py": skip_all})
    assert by_test(compare_natively(repo)) == {"test_area": "regression"}


SIZED = ONE_TEST.replace("(benchmark)", "(benchmark, size)").replace("work)", "work, size)")


@pytest.mark.parametrize(
    ("file", "section"),
    [
        ("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--size={}"\n'),
        ("tests/tox.ini", "[pytest]\naddopts = --size={}\n"),
    ],
)
@pytest.mark.long
def test_a_pull_request_cannot_edit_pytest_s_settings_to_pass(project, file, section):
    conftest = """
        import pytest
        def pytest_addoption(parser):
            parser.addoption("--size", type=int)
        @pytest.fixture
        def size(request):
            return request.config.getoption("--size")
    """
    files = {"tests/test_a.py": SIZED, "tests/conftest.py": conftest, "conftest.py": ""}
    repo = project(files, more='helpers = []\n[tool.pytest.ini_options]\naddopts = "--size=3000"')
    before = (repo.path / "pyproject.toml").read_text().partition("[tool.pytest")[0]
    repo.branch({"shapes.py": SLOWER, file: before * ("/" not in file) + section.format(10)})
    assert by_test(compare_natively(repo)) == {"test_area": "regression"}


def test_a_new_warning_passes_with_the_filter_that_comes_with_it(project):
    strict = '[tool.pytest.ini_options]\nfilterwarnings = ["error"]'
    repo = project({"tests/test_a.py": ONE_TEST}, more=strict)
    lenient = (repo.path / "pyproject.toml").read_text().replace('"error"', '"error", "ignore:old"')
    warning = "import warnings\nwarnings.warn('old')\ndef work():\n    return 1\n"
    repo.branch({"shapes.py": warning, "pyproject.toml": lenient})
    assert repo.compare("--no-count", env=NO_VALGRIND).status == 0


def test_a_pull_request_cannot_edit_a_plugin_s_fixture_to_pass(project):
    fixture = "import pytest\n@pytest.fixture\ndef size():\n    return 3000\n"
    files = {"tests/test_a.py": SIZED, "conftest.py": "pytest_plugins = ['kit.sizes']"}
    repo = project(files | {"kit/sizes.py": fixture})
    repo.branch({"shapes.py": SLOWER, "kit/sizes.py": fixture.replace("3000", "10")})
    report = compare_natively(repo)
    assert by_test(report) == {"test_area": "regression"}
    assert report.changed_suite == ["kit/sizes.py"]


@pytest.mark.long
def test_what_tests_do_around_the_count(project, tmp_path):
    (servers := tmp_path / "servers").mkdir()
    tests = f"""
        import os, pytest, shapes, unittest

        def test_that_moves_away(tmp_path):
            os.chdir(tmp_path)

        @pytest.fixture
        def server():
            os.mkdir(folder := f"{servers}/{{os.getpid()}}")
            yield
            os.rmdir(folder)

        @pytest.mark.benchmark
        @pytest.mark.parametrize("jobs", [{{"left": [3000]}}], ids=["one"])
        def test_uses_up(jobs, server):
            while jobs["left"]:
                shapes.work(jobs["left"].pop())

        @pytest.mark.parametrize("function", [lambda: shapes.work(), lambda: 0], ids=str)
        def test_named(benchmark, function):
            benchmark(function)

        def test_late(request):
            request.getfixturevalue("benchmark")(shapes.work)

        class Case(unittest.TestCase):
            def setUp(self):
                shapes.work()

            @pytest.mark.benchmark
            def test_marked(self):
                shapes.prepare()
    """
    files = {"tests/perf/test_a.py": tests, "tests/test_b.py": ONE_TEST}
    repo = project(files | {"pytest.ini": "[pytest]\naddopts = tests"}, "tests/perf")
    repo.branch({"shapes.py": SLOWER})
    assert by_test(compare_natively(repo)) == {
        "test_uses_up[one]": "regression",
        "test_named[<function <lambda>>]": "regression",
        "test_named[<function <lambda>>]~2": "unaffected",
        "test_late": "skipped",
        "Case::test_marked": "unchanged",
    }
    assert not list(servers.iterdir())


def test_fixing_a_test_that_counts_nothing_is_no_failure(project):
    tests = f"{ONE_TEST}def test_fixed():\n    assert not shapes.READY\n"
    repo = project({"tests/test_a.py": tests})
    repo.branch({"shapes.py": LIBRARY.replace("True", "False")})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    assert (result.status, list(result.rows)) == (0, ["tests/test_a.py::test_area"])


def test_a_test_that_fails_or_drops_out_on_head_is_a_failure(project):
    tests = f"""{ONE_TEST}
import pytest
@pytest.mark.skipif(not shapes.READY, reason="not ready")
def test_ready(benchmark):
    benchmark(shapes.prepare)
def test_that_counts_nothing():
    assert shapes.READY
"""
    repo = project({"tests/test_a.py": tests})
    repo.branch({"shapes.py": LIBRARY.replace("True", "False").replace("sum(", "-sum(")})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    errors = {name.partition("::")[2]: row["error"] for name, row in result.rows.items()}
    assert set(result.verdicts.values()) == {"failure"}
    assert errors.keys() == {"test_area", "test_ready"}
    assert "assert -4498500 > 0" in errors["test_area"]
    assert errors["test_ready"] == "pytest skips it: not ready."


def test_a_conftest_that_head_breaks_fails_each_test_and_nothing_else(project):
    files = {"tests/test_a.py": ONE_TEST, "tests/test_b.py": "def test_b():\n    pass\n"}
    repo = project(files | {"tests/conftest.py": "from shapes import READY\n"})
    repo.branch({"shapes.py": LIBRARY.replace("READY", "DONE")})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    assert result.verdicts == {"tests/test_a.py::test_area": "failure"}
    assert "cannot import name 'READY'" in result.report["rows"][0]["error"]


def test_tests_in_a_file_that_could_be_edited_freely_are_refused(project):
    files = {"pkg/__init__.py": "", "pkg/speed.py": ONE_TEST, "pkg/test_a.py": ""}
    result = project(files, "pkg -o python_files=*.py").run("list")
    assert result.status == 2
    assert "pytest collects pkg/speed.py" in result.err


COMPILING = """
    import pytest, torch, shapes
    from unittest import TestCase

    class Compiled(TestCase):
        def test_sine(self):
            torch.compile(shapes.wave, backend="eager")(torch.ones(2))

        def test_eager(self):
            shapes.wave(torch.ones(2))
"""


@pytest.mark.slow
def test_any_other_test_counts_what_it_compiles(project):
    wave = "import torch\ndef wave(x):\n    x = x.sin()\n    return x.cos()\n"
    files = {"shapes.py": wave, "tests/test_a.py": COMPILING}
    files["tests/conftest.py"] = """
        import pytest, torch._dynamo
        @pytest.fixture(autouse=True)
        def forget():
            yield
            torch._dynamo.utils.counters.clear()
    """
    result = project(files).run("run", "--no-count")
    assert result.status == 0, result.err
    assert result.out.splitlines()[-1].split()[:3] == [
        "tests/test_a.py::Compiled::test_sine",
        "ran",
        "1",
    ]
    assert "test_eager" not in result.out
