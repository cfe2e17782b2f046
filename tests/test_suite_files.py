"""Which files belong to the suite. Both sides run the merge base's version of them."""

from pathlib import Path

import pytest

from drcompile import watched_paths
from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.measure.suite.checks import check_settings, check_suite_patterns
from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite
from drcompile.measure.suite.install import find_suite
from drcompile.measure.suite.selection import match_benchmarks
from drcompile.resources import shipped
from drcompile.suite_files import matches_suite_pattern, suite_files


@pytest.mark.parametrize(
    ("pattern", "path", "named"),
    [
        ("bench/*.py", "bench/a.py", True),
        ("bench/*.py", "bench/deep/a.py", False),
        ("bench/**/*.py", "bench/deep/er/a.py", True),
        ("./bench", "bench/a.py", True),
        ("bench\\a.py", "bench/a.py", True),
        ("bench/*/**", "bench/a.py", True),
        ("**/*.py", ".ci/.a.py", True),
        ("bench/[^a].py", "bench/b.py", False),
        ("bench[1]", "bench[1]/a.py", True),
        ("bench/*", "bench/data.json", False),
        ("bench/*.py", "bench/__init__.py", False),
    ],
)
def test_patterns_name_files_as_a_shell_does(pattern, path, named):
    assert matches_suite_pattern(pattern, path) is named


@pytest.mark.parametrize(
    ("benchmark", "helpers", "library"),
    [
        ("benchmarks/compile/a.py", "benchmarks/data.json benchmarks/common.py", "lib/model.py"),
        ("microbenchmarks/a.py", "microbenchmarks/common.py", "workbench/model.py"),
        ("tests/perf/a.py", "tests/__init__.py tests/fixtures.py", "acme/tests/b.py"),
        ("acme/perf/tests/a.py", "acme/perf/tests/b.py", "acme/__init__.py acme/perf/core.py"),
        ("acme/perf/a.py", "acme/perf/data/x.json", "acme/__init__.py acme/perf/engine/core.py"),
        ("acme/bench_a.py", "", "acme/__init__.py acme/perf_counters.py acme/bench_b.py"),
        ("src/acme/perf/tests/a.py", "src/acme/perf/tests/b.py", "src/acme/perf/core.py"),
        ("src/perf_tools/cases/a.py", "", "src/perf_tools/__init__.py src/perf_tools/core.py"),
        ("tools/bench/compile/a.py", "tools/bench/__init__.py tools/bench/b.py", "tools/c.py"),
        ("lib/bench_a.py", "lib/bench_helpers.py", "lib/model.py"),
        ("bench_a.py", "bench_data.json", "model.py lib/bench_b.py"),
    ],
)
def test_helpers_are_found_and_library_code_is_left_alone(benchmark, helpers, library):
    paths = {benchmark, *helpers.split(), *library.split()}
    assert suite_files(Settings(suite=[benchmark]), paths) == {benchmark, *helpers.split()}


@pytest.mark.parametrize(
    ("helpers", "expected"),
    [
        ([], set()),
        (["data"], {"data/a.json", "data/deep/b.json"}),
        (["./data/*.json", "**/common.py"], {"data/a.json", "perf/common.py"}),
    ],
)
def test_the_helpers_setting_replaces_the_default(helpers, expected):
    paths = {"perf/a.py", "perf/common.py", "perf/engine.py", "data/a.json", "data/deep/b.json"}
    settings = Settings(suite=["perf/a.py"], helpers=helpers)
    assert suite_files(settings, paths) == {"perf/a.py", *expected}


def suite_of(*patterns):
    return find_suite("", {"perf/a.py": "100644 blob 0"}, Settings(suite=patterns))


@pytest.mark.parametrize(
    ("patterns", "folders"),
    [
        (["builtin"], ["."]),
        (["builtin:extra"], ["extra"]),
        (["Builtin:Extra", "builtin", "builtin:extra"], [".", "extra"]),
    ],
)
def test_each_built_in_suite_is_one_folder(patterns, folders):
    check_suite_patterns(Settings(suite=patterns), [])
    files = [sorted((shipped("benchmarks") / folder).glob("*.py")) for folder in folders]
    assert all(files)
    *built_in, own = suite_of(*patterns, "perf").paths()
    assert ([*map(Path, built_in)], own) == ([file for each in files for file in each], "perf/a.py")


def test_no_two_built_in_files_load_as_the_same_module():
    names = [Path(path).name for path in suite_of("builtin", "builtin:extra").paths()]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("builtin:extras", 'not a built-in suite.*Did you mean "builtin:extra"'),
        ("builtin:", 'not a built-in suite.*Did you mean "builtin"'),
        ("builtin:something_else_entirely", 'There are "builtin" and "builtin:extra"'),
        ("builtin/extra", 'matches no Python file.*Did you mean "builtin:extra"'),
    ],
)
def test_a_misspelt_built_in_suite_is_refused(pattern, message):
    with pytest.raises(UserError, match=message):
        check_suite_patterns(Settings(suite=["builtin", pattern]), ["lib.py"])


def test_a_table_cannot_name_a_benchmark_of_a_built_in_suite_that_was_dropped():
    collected = CollectedSuite()
    for name in ("builtin", "builtin:extra"):
        collected.add(BenchmarkInfo(name.replace(":", "_"), suite_of(name).paths()[0]))
    tables = {"builtin_extra": {"unstable": True}}
    check_settings(Settings(suite=["builtin:extra"], benchmarks=tables), collected, {})
    with pytest.raises(UserError, match="matches no benchmark"):
        check_settings(Settings(suite=["builtin"], benchmarks=tables), collected, {})


@pytest.mark.parametrize("name", ["builtin/loops.py", "builtin/extra/dtensor.py"])
def test_a_built_in_file_that_does_not_import_is_named_by_its_suite(name):
    suite = suite_of("builtin", "builtin:extra")
    file = str(shipped("benchmarks") / name.removeprefix("builtin/"))
    collected = CollectedSuite(broken={file: "ImportError"})
    assert [row.name for row in match_benchmarks(collected, collected, suite, suite)] == [name]


@pytest.mark.parametrize("pattern", ["builtin", "builtin:extra"])
def test_the_gate_looks_for_no_file_of_a_built_in_suite(pattern):
    settings, files = Settings(suite=[pattern], paths=["torch/**"]), ["benchmarks/extra/a.py"]
    assert not watched_paths.has_own_files(settings)
    assert not watched_paths.lacks_suite(settings, files)
    assert not watched_paths.is_watched(settings, files)
    assert not watched_paths.edits_suite(settings, files, [frozenset(files)])
    assert watched_paths.is_watched(settings, ["torch/a.py"])
