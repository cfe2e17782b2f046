"""The `benchmark` fixture, with the interface that pytest-benchmark and pytest-codspeed share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pytest

FIXTURES = ("benchmark", "codspeed_benchmark")

Call = Callable[[], object]
Take = Callable[[Call], object]
"""Is given the call that is to be counted, and makes it."""


class BenchmarkFixture:
    """Makes one call. To the test, it looks as if benchmarks were disabled."""

    disabled, enabled, stats = True, False, None

    def __init__(self, test: Any, take: Take) -> None:
        self._take = take
        self.used = False
        self.name, self.fullname, self.group = test.name, test.nodeid, None
        callspec = getattr(test, "callspec", None)
        self.param: str | None = callspec and callspec.id
        self.params: Mapping[str, object] | None = callspec and callspec.params
        self.extra_info: dict[str, object] = {}

    def __call__(self, target: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        if self.used:
            pytest.fail("A test can use the `benchmark` fixture only once.", pytrace=False)
        self.used, call, results = True, functools.partial(target, *args, **kwargs), []
        self._take(lambda: results.append(call()))
        return results[0]

    def pedantic(
        self,
        target: Callable[..., object],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> object:
        """Count one iteration of one round, after one more if the test asks for a warm-up."""
        for counted in (False, True) if warmup_rounds else (True,):
            given, named = (setup and setup()) or (args, kwargs or {})
            result = self(target, *given, **named) if counted else target(*given, **named)
            if teardown:
                teardown(*given, **named)
        return result


class FixturePlugin:
    """Provides the fixture, and keeps the reports of the test that is running."""

    def __init__(self) -> None:
        self.take: Take = lambda call: call()
        self.reports: list[Any] = []
        self.requested = False

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        self.requested = True
        return BenchmarkFixture(request.node, self.take)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        self.requested = True
        return BenchmarkFixture(request.node, self.take)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)
