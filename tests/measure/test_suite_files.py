import pytest

from drcompile.measure.suite_files import find_suite, names


@pytest.mark.parametrize(
    ("pattern", "path", "named"),
    [
        ("bench/*.py", "bench/a.py", True),
        ("bench/*.py", "bench/deep/a.py", False),
        ("bench/**/*.py", "bench/deep/er/a.py", True),
        ("./bench", "bench/a.py", True),
        ("bench\\a.py", "bench/a.py", True),
        ("bench/*", "bench/data.json", False),
        ("bench/*.py", "bench/__init__.py", False),
    ],
)
def test_patterns_name_files_as_a_shell_does(pattern, path, named):
    assert names(pattern, path) is named


@pytest.mark.parametrize(
    ("pattern", "pinned"),
    [
        ("benchmarks/compile/a.py", {"benchmarks/compile/a.py", "benchmarks/data.json"}),
        ("lib/bench_a.py", {"lib/bench_a.py", "lib/bench_helpers.py"}),
    ],
)
def test_helpers_are_pinned_and_the_code_under_test_is_not(pattern, pinned):
    paths = ["benchmarks/compile/a.py", "benchmarks/data.json", "lib/model.py"]
    files = dict.fromkeys([*paths, "lib/bench_a.py", "lib/bench_helpers.py"], "100644 blob 0")
    assert set(find_suite("commit", files, [pattern]).pinned) == pinned
