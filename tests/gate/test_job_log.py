"""When two failed jobs count as failing alike."""

import pytest

from drcompile.gate.merge_bot.job_log import errors_in

PYTEST = """\
tests/test_a.py ..F [ {percent}%]
E       assert <Model object at 0x{address}> is None
tests/test_a.py:{line}: AssertionError
FAILED tests/test_a.py::test_size[{size}] - AssertionError
=========== 1 failed, {passed} passed in {time}s ==========="""
RUFF = "{}\n --> a.py:1:8\n  |\n1 | import os\n  |\n\nFound 1 error."
USUAL = {"percent": 40, "address": "7f12ab34", "line": 7, "size": 8, "passed": 90, "time": 1.5}


def log(*steps):
    """Each step is a command, its output, and whether it failed."""
    lines = ["Current runner version: '2.330.0'"]
    for command, output, failed in steps:
        lines += [f"##[group]Run {command}", command, "##[endgroup]", *output.split("\n")]
        lines += ["##[error]Process completed with exit code 1."] * failed
    return "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in lines)


def alike(own, on_trunk):
    own, on_trunk = (
        log(("make", x, True)) if isinstance(x, str) else log(*x) for x in (own, on_trunk)
    )
    return errors_in(own).are_all_in(errors_in(on_trunk))


def test_times_addresses_line_numbers_and_passes_may_differ():
    other = {"percent": 41, "address": "7f99ff00", "line": 9, "passed": 93, "time": 12.25}
    assert alike(PYTEST.format(**USUAL | other), PYTEST.format(**USUAL))


@pytest.mark.parametrize(
    ("own", "on_trunk"),
    [
        (PYTEST.format(**USUAL | {"size": 16}), PYTEST.format(**USUAL)),
        ("FAILED a.py::test[2025-01-01] - no", "FAILED a.py::test[2024-02-29] - no"),
        (RUFF.format("F821 Undefined name `x`"), RUFF.format("F401 `os` imported but unused")),
        ("2 failed, 5 passed in 1s", "1 failed, 6 passed in 1s"),
        ("a.py:1: error: Bad\na.py:9: error: Bad", "a.py:1: error: Bad"),
        ("error: would reformat\n2 files differ", "error: would reformat\n1 file differs"),
        ("WARNING: retrying after an error\nKilled", "WARNING: retrying after an error\nNo space"),
        ("-old\n+new\nERROR: check failed", "-other\nERROR: check failed"),
        ([("make a", "error: no", True)], [("make b", "error: no", True)]),
        ([("a", "error: no", True), ("b", "error: no", True)], [("a", "error: no", True)]),
    ],
)
def test_any_error_that_trunk_lacks_makes_it_different(own, on_trunk):
    assert alike(own, on_trunk) is False


@pytest.mark.parametrize(
    "steps",
    [
        [("exit 1", "", True)],
        [("make", "differs\nmake: *** [Makefile:3: test] Error 1", True)],
        [("echo error; exit 1", "", True)],
        [("pip install", "ERROR: a harmless conflict", False), ("./check", "no", True)],
        [("a", "error: no", True), ("b", "", True)],
    ],
)
def test_a_step_that_fails_without_saying_why_proves_nothing(steps):
    assert alike(steps, steps) is None


@pytest.mark.parametrize(
    "output", ["a.c:{}:16: error: 'x' undeclared", "FAIL: test_a\nRan {} tests in 0.1s\nFAILED"]
)
def test_other_tools_numbers_may_differ(output):
    assert alike(output.format(2), output.format(3))


def test_the_example_names_the_test():
    found = errors_in(log(("pytest", PYTEST.format(**USUAL), True)))
    assert found.example == "FAILED tests/test_a.py::test_size[8] - AssertionError"
    assert errors_in(log(("ruff", RUFF.format("F821 Undefined"), True))).example == "F821 Undefined"
