"""Which files a pytest entry of `suite` covers, and how its tests are named in patterns."""

import pytest

from drcompile.config import Settings
from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.name_patterns import matching
from drcompile.pytest_entry import parse_entry
from drcompile.suite_files import benchmark_files, suite_files

TREE = [
    *("conftest.py", "pytest.ini", "setup.py", "docs/conftest.py", "pkg/__init__.py"),
    *("pkg/testing.py", "pkg/test_core.py", "tests/data.json", "tests/perf/check_speed.py"),
    *("tests/perf/conftest.py", "tests/test_unit.py"),
]
IN_TESTS = {path for path in TREE if path.startswith("tests/")}


@pytest.mark.parametrize(
    ("entry", "named", "helpers"),
    [
        ("pytest:tests/perf -m compile", ["tests/perf/check_speed.py"], IN_TESTS),
        ("PyTest: .\\tests\\test_unit.py::TestA", ["tests/test_unit.py"], IN_TESTS),
        ("pytest:pkg/", ["pkg/test_core.py"], set()),
        ("pytest:.", ["pkg/test_core.py", "tests/test_unit.py"], {*IN_TESTS, "docs/conftest.py"}),
    ],
)
def test_tests_and_their_settings_are_the_suite_and_the_library_is_not(entry, named, helpers):
    settings = Settings(suite=[entry])
    assert benchmark_files(settings, TREE) == named
    assert suite_files(settings, TREE) == {*named, *helpers, "conftest.py", "pytest.ini"}


def test_one_file_gets_the_entry_s_options_and_its_own_node_ids():
    entry = parse_entry("pytest:perf 'a.py::test[x #1]' a.py::Two -m 'not slow'")
    assert entry.arguments_for("perf/b.py") == ("perf/b.py", "-m", "not slow")
    assert entry.arguments_for("a.py") == ("a.py::test[x #1]", "a.py::Two", "-m", "not slow")


@pytest.mark.parametrize(
    ("entry", "message"),
    [("pytest:", "names no tests"), ("pytest:-m x", "names no tests"), ("pytest:a 'b", "closed")],
)
def test_a_bad_entry_is_explained(entry, message):
    with pytest.raises(UserError, match=message):
        parse_settings(f'[tool.drcompile]\nsuite = "{entry}"'.encode())


NAMES = ["t/a.py::Sums::test_add[1]", "t/a.py::test_add1", "t/b.py::test_add[x::y]", "y]"]


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [
        ("t/a.py::Sums::test_add[1]", [0]),
        ("Sums::test_add[1]", [0]),
        ("test_add[1]", [0]),
        ("test_add*", [0, 1, 2]),
        ("t/a.py::*", [0, 1]),
        ("y]", [3]),
    ],
)
def test_a_pattern_may_leave_out_the_file_and_have_brackets(pattern, selected):
    expected = [NAMES[index] for index in selected]
    assert matching(NAMES, [pattern]) == expected
    settings = Settings(benchmarks={pattern: {"unstable": True}}).for_names(NAMES)
    assert [name for name in NAMES if settings.rules(name).unstable] == expected
