"""Turning a pytest test into a benchmark.

The warm-up is a whole run of the test, so its assertions are checked. A sample runs it again, with
new fixtures, and ends as soon as it has the count.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import pytest

from ..errors import BenchmarkError
from ..patching import replaced
from ..sampling.cold_imports import once_imported
from .decorator import COMPILE_TIME, WHOLE_CALL, Benchmark
from .pytest_fixture import FIXTURES, Call, Take
from .pytest_parameters import restored
from .pytest_session import Collection, failure_text, file_of, skip_text

_LONGEST_NAME = 200
_NOT_CALLED = (
    "It does not call Dr. Compile's `benchmark` fixture. Take the fixture as an argument and call "
    "it, and remove any fixture of your own that has its name."
)


class _Enough(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """Ends a test that has shown what it counts. It passes through any `except Exception`."""


def tests_by_name(collection: Collection) -> dict[str, Test]:
    """Name the tests. Those that differ only in an object's address are numbered."""
    tests: dict[str, Test] = {}
    repeats: dict[str, int] = {}
    for item in {item.nodeid: item for item in collection.tests}.values():
        name = _name(item)
        repeats[name] = repeats.get(name, 0) + 1
        name += f"~{repeats[name]}" if repeats[name] > 1 else ""
        tests[name] = Test(name, item, collection)
    return tests


class Test:
    """One test, which can be run any number of times."""

    def __init__(self, name: str, item: pytest.Function, collection: Collection) -> None:
        self._name, self._item, self._plugin = name, item, collection.fixtures
        self._has_fixture = any(name in item.fixturenames for name in FIXTURES)
        self._is_marked = any(map(item.get_closest_marker, FIXTURES))

    def benchmark(self) -> Benchmark:
        whole_call = self._has_fixture or self._is_marked
        return Benchmark(
            name=self._name,
            metric=WHOLE_CALL if whole_call else COMPILE_TIME,
            set_up=lambda: self._run_checked,
            warm_up=lambda: self._run_checked,
            requires=None,
            file=str(self._item.path),
            line=(self._item.location[1] or 0) + 1,
            loop=self._loop if whole_call else None,
            clean_up=self._tear_down if whole_call else None,
            full_warm_up=True,
        )

    def defining_files(self) -> set[str]:
        """The files that define its function and its fixtures."""
        fixtures = self._item._fixtureinfo.name2fixturedefs.values()
        functions = [self._item.function, *(each.func for stack in fixtures for each in stack)]
        codes = (getattr(inspect.unwrap(function), "__code__", None) for function in functions)
        return {code.co_filename for code in codes if code}

    def tried(self) -> Benchmark | None:
        """Run it until it is clear what it counts. None if it passes without counting anything."""
        found = self._is_marked and not self._has_fixture

        def stop(*_: object) -> NoReturn:
            nonlocal found
            found = True
            raise _Enough

        benchmark = self.benchmark()
        with _on_compile(stop if benchmark.metric == COMPILE_TIME else None):
            reports = self._run(stop if self._has_fixture else None)
        if any(hasattr(report, "wasxfail") for report in reports):
            return replace(benchmark, skipped="pytest expects it to fail.")
        if skipped := [report for report in reports if report.skipped]:
            return replace(benchmark, skipped=skip_text(skipped[0]))
        if not found and not any(report.failed for report in reports):
            wants_fixture = self._has_fixture or self._plugin.requested
            return replace(benchmark, skipped=_NOT_CALLED) if wants_fixture else None
        unproven = not found and benchmark.metric == COMPILE_TIME
        return replace(benchmark, unproven=unproven, requires="cuda" if _uses_gpu() else None)

    def _loop(self, take: Take) -> NoReturn:
        take(self._run_checked)
        raised: list[BaseException] = []

        def take_and_keep_error(call: Call) -> None:
            try:
                take(call)
            except BaseException as error:
                raised.append(error)
                raise

        self._run_checked(take_and_keep_error, raised)
        raise BenchmarkError("The test ended without calling the `benchmark` fixture.")

    def _run_checked(self, take: Take | None = None, raised: Sequence[BaseException] = ()) -> None:
        """Run the test, and raise unless it passes. The errors in `raised` come first."""
        with _keeping_graph_count():
            reports = self._run(take)
        for error in raised:
            raise error
        for report in reports:
            if not report.passed:
                raise BenchmarkError(failure_text(report) if report.failed else skip_text(report))

    def _run(self, take: Take | None) -> list[Any]:
        """Run its set-up, body and teardown, with `take` around what is to be counted."""
        item, plugin = self._item, self._plugin
        plugin.reports, plugin.requested = [], False
        plugin.take = take if take and self._has_fixture else _make
        with contextlib.ExitStack() as stack:
            stack.callback(os.chdir, os.getcwd())
            if hasattr(item, "callspec"):
                stack.enter_context(restored(item.callspec.params.values()))
            if take and not self._has_fixture:
                run_body = functools.partial(self._run_body, item.runtest, take)
                stack.enter_context(replaced(item, "runtest", run_body))
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        # pytest would look for its folder of `tmp_path`s, which is removed before each sample.
        vars(getattr(item.config, "_tmp_path_factory", self))["_basetemp"] = None
        return plugin.reports

    def _run_body(self, run_test: Call, take: Take) -> None:
        method = self._item.obj
        if not hasattr(self._item.instance, "setUp") or inspect.iscoroutinefunction(method):
            take(run_test)
            return

        @functools.wraps(method)
        def counted() -> None:
            take(method)

        # For a TestCase, `run_test` includes `setUp` and `tearDown`.
        with replaced(self._item, "obj", counted):
            run_test()

    def _tear_down(self) -> None:
        """End the fixtures of a run that stops at its count."""
        # They may check something that the rest of the test would have done.
        with contextlib.suppress(BaseException):
            self._item.ihook.pytest_runtest_teardown(item=self._item, nextitem=None)


def _make(call: Call) -> object:
    return call()


def _name(item: pytest.Function) -> str:
    """The node ID from the project's folder, in a form that is the same on both sides."""
    name = f"{file_of(item)}::{item.nodeid.partition('::')[2]}"
    name = name.replace(f"{item.config.invocation_params.dir}{os.sep}", "")
    name = re.sub(r" at 0x[0-9a-f]+", "", name)
    if len(name) <= _LONGEST_NAME:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: _LONGEST_NAME - 10]}~{digest}"


def _uses_gpu() -> bool:
    return "torch.cuda" in sys.modules and sys.modules["torch.cuda"].is_initialized()


@contextlib.contextmanager
def _on_compile(action: Callable[[], None] | None) -> Iterator[None]:
    """Call `action` before each graph goes to its back end, and before each export."""

    def hook(owner: Any, name: str) -> None:
        def hooked(*args: Any, **kwargs: Any) -> object:
            assert action
            action()
            return original(*args, **kwargs)

        original = getattr(owner, name)
        stack.enter_context(replaced(owner, name, hooked))

    with contextlib.ExitStack() as stack:
        if action:
            for module, on_import in (
                ("torch._dynamo.output_graph", lambda m: hook(m.OutputGraph, "call_user_compiler")),
                ("torch.export._trace", lambda m: hook(m, "_export")),
            ):
                stack.enter_context(once_imported(module, on_import))
        yield


@contextlib.contextmanager
def _keeping_graph_count() -> Iterator[None]:
    """Keep Dynamo's number of graphs rising, though tests often clear its counters."""
    if "torch._dynamo" not in sys.modules:
        yield
        return
    counters = sys.modules["torch._dynamo"].utils.counters
    graphs = counters["stats"]["unique_graphs"]

    def count() -> None:
        nonlocal graphs
        graphs += 1

    with _on_compile(count):
        yield
    counters["stats"]["unique_graphs"] = graphs
