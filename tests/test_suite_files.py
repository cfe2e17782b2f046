"""Which files belong to the suite. Both sides run the merge base's version of them."""

import pytest

from drcompile.config import Settings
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
