"""Finding the benchmarks among a project's pytest tests. Only these calls import pytest."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..errors import BenchmarkError, UnsupportedEnvironment
from ..sampling.seeds import pin_seeds
from .decorator import WHOLE_CALL, Benchmark

if TYPE_CHECKING:
    from ..protocol import PytestInputs
    from .pytest_session import Collection


def list_files(arguments: Sequence[str]) -> list[str]:
    """The files that have tests, fail to import, or skip themselves, from the working folder."""
    files: list[str] = []

    def note(found: Collection) -> None:
        from .pytest_session import file_of

        files.extend(file_of(test) for test in found.tests)
        files.extend((*found.failed, *found.skipped))
        # pytest gives up on a folder whose conftest.py fails or skips.
        for path in filter(os.path.isdir, found.failed):
            raise BenchmarkError(found.failed[path])

    _with_collection(arguments, note)
    return list(dict.fromkeys(files))


def for_each_benchmark(
    arguments: Sequence[str],
    callback: Callable[[Benchmark], object],
    wanted: Callable[[str], bool] = lambda _: True,
) -> PytestInputs:
    """Try each wanted test, and call `callback` on those that count something."""
    inputs: PytestInputs = {"settings": "", "warnings": [], "files": []}

    def try_each(found: Collection) -> None:
        from .pytest_tests import tests_by_name

        for name, test in tests_by_name(found).items():
            if wanted(name) and (benchmark := test.tried()):
                callback(benchmark)
                inputs["files"] = sorted({*inputs["files"], *test.defining_files()})
        for config in {test.config for test in found.tests}:
            inputs["settings"] = str(config.inipath or "")
            inputs["warnings"] = config.getini("filterwarnings")
        for file, reason in found.skipped.items():
            callback(_skipped_file(file, reason))
        for error in found.failed.values():
            raise BenchmarkError(error)

    _with_collection(arguments, try_each)
    return inputs


def with_benchmark(
    arguments: Sequence[str],
    choose_arguments: Callable[[], Sequence[str]],
    choose_name: Callable[[], str],
    action: Callable[[Benchmark], None],
) -> None:
    """Start pytest, choose a file and then one of its tests, and call `action` on that test.

    The chosen arguments may differ from `arguments` only in naming another file of the same folder.
    """

    def run_named(found: Collection) -> None:
        from .pytest_tests import tests_by_name

        tests = tests_by_name(found)
        if test := tests.get(name := choose_name()):
            action(test.benchmark())
            return
        missing = (
            f"pytest does not collect {name} on this side. It may be deselected, or its ID may "
            "differ between processes."
        )
        raise BenchmarkError(next(iter((*found.failed.values(), *found.skipped.values())), missing))

    _with_collection(arguments, run_named, choose_arguments)


def _with_collection(
    arguments: Sequence[str],
    action: Callable[[Collection], None],
    choose_arguments: Callable[[], Sequence[str]] | None = None,
) -> None:
    if not importlib.util.find_spec("pytest"):
        raise UnsupportedEnvironment(
            f"`suite` names pytest tests, but {sys.executable} has no pytest. Install it there, "
            "or have `setup` install it with your tests' other dependencies."
        )
    from .pytest_session import with_collection

    pin_seeds()
    with_collection(arguments, action, choose_arguments or (lambda: arguments))


def _skipped_file(file: str, reason: str) -> Benchmark:
    """Stands for the tests of a file that skips itself, whose names are unknown."""
    return Benchmark(
        name=f"{file} (all its tests)",
        metric=WHOLE_CALL,
        set_up=lambda: object,
        warm_up=None,
        requires=None,
        file=os.path.abspath(file),
        line=1,
        skipped=reason,
    )
