"""Turning a pytest test into a benchmark.

The warm-up is a whole run of the test, so its assertions are checked. A sample runs it again, with
new fixtures, and ends as soon as it has the count.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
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
from .pytest_session import Collection, failure_text, skip_text

_LONGEST_NAME = 200


class _Enough(pytest.fail.Exception):  # type: ignore[misc,name-defined]
    """Ends a test that has shown what it counts. It passes through any `except Exception`."""


class Test:
    """One test, which can be run any number of times."""

    def __init__(self, item: pytest.Function, collection: Collection) -> None:
        self._item, self._plugin = item, collection.fixtures
        self.file = os.path.relpath(item.path)
        self.name = _name(self.file, item.nodeid)
        self._has_fixture = any(name in item.fixturenames for name in FIXTURES)
        self._is_marked = any(map(item.get_closest_marker, FIXTURES))

    def benchmark(self) -> Benchmark:
        whole_call = self._has_fixture or self._is_marked
        return Benchmark(
            name=self.name,
            metric=WHOLE_CALL if whole_call else COMPILE_TIME,
            set_up=lambda: self._run_checked,
            warm_up=lambda: self._run_checked,
            requires=None,
            file=str(self._item.path),
            line=(self._item.location[1] or 0) + 1,
            loop=self._loop if whole_call else None,
            full_warm_up=True,
        )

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
            return None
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
        plugin.reports, plugin.take = [], take or _make
        with contextlib.ExitStack() as stack:
            if take and not self._has_fixture:
                body = item.runtest
                stack.enter_context(replaced(item, "runtest", lambda: take(body)))
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        # pytest would look for its folder of `tmp_path`s, which is removed before each sample.
        vars(getattr(item.config, "_tmp_path_factory", self))["_basetemp"] = None
        return plugin.reports


def _make(call: Call) -> object:
    return call()


def _name(file: str, node_id: str) -> str:
    """The node ID from the project's folder, in a form that is the same on both sides."""
    name = f"{file}::{node_id.partition('::')[2]}".replace(os.getcwd() + os.sep, "")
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
