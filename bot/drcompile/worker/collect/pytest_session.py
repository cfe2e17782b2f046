"""Running the project's own pytest up to the point where it has collected its tests."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pytest

from ..errors import BenchmarkError, UnsupportedEnvironment, describe
from .pytest_fixture import FixturePlugin

# Each one times, traces, reseeds or repeats tests, or runs them elsewhere. Its options still parse.
_TURNED_OFF = {
    *("pytest_benchmark", "pytest_codspeed", "pytest_cov", "testmon", "xdist", "pytest_forked"),
    *("pytest_timeout", "pytest_randomly", "pytest_rerunfailures", "flaky", "pytest_repeat"),
}
_THEIR_MARKERS = (
    *("benchmark", "codspeed_benchmark", "no_cover", "xdist_group", "forked", "timeout"),
    *("flaky", "repeat"),
)
_QUIET = ("-qq", "--no-header", "--no-summary", "--color=no", "--tb=short", "--capture=no")


@dataclass
class Collection:
    """What pytest found."""

    fixtures: FixturePlugin
    tests: list[pytest.Function] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """By file, why it does not import."""
    skipped: dict[str, str] = field(default_factory=dict)
    """By file, why it skips itself."""


def with_collection(
    arguments: Sequence[str],
    action: Callable[[Collection], None],
    choose_arguments: Callable[[], Sequence[str]],
) -> None:
    """Call `action` in the place of pytest's loop over the tests.

    Once pytest has started, `choose_arguments` may give it other files to collect.
    """

    def choose_targets(targets: list[str]) -> list[str]:
        chosen = choose_arguments()
        kept = [each for each in targets if each in chosen]  # Not those from `addopts`.
        return [*kept, *(each for each in chosen if each not in arguments)]

    plugin = _Plugin(action, choose_targets)
    # Otherwise `--lf` in the project's settings would depend on its last run.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        status = pytest.main([*arguments, *_QUIET, "-o", f"cache_dir={cache}"], [plugin])
    if plugin.error:
        raise plugin.error
    if not plugin.collected:
        raise BenchmarkError(f"pytest stopped with status {int(status)} before it ran any test.")


def file_of(node: pytest.Item | pytest.Collector) -> str:
    """Its path from the project's folder, even if a test has changed the working folder."""
    return os.path.relpath(node.path, node.config.invocation_params.dir)


def failure_text(report: Any) -> str:
    """The end of a report's traceback, which has the error."""
    lines = [line for line in report.longreprtext.splitlines() if line.strip()]
    first_error = next((n for n, line in enumerate(lines) if line.startswith("E ")), len(lines))
    return "\n".join(lines[max(first_error - 6, 0) : first_error + 8])


def skip_text(report: Any) -> str:
    reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
    why = str(reason).removeprefix("Skipped").lstrip(": ")[:300].rstrip(".")
    return f"pytest skips it: {why}." if why else "pytest skips it."


class _Plugin:
    def __init__(
        self, action: Callable[[Collection], None], choose_targets: Callable[[list[str]], list[str]]
    ) -> None:
        self._action, self._collection = action, Collection(FixturePlugin())
        self._choose_targets = choose_targets
        self.collected = False
        self.error: BaseException | None = None
        """pytest would print it as an internal error, so it is raised afterwards."""

    def pytest_addoption(self, pluginmanager: Any) -> None:
        """Keep pytest-benchmark from running git as it is registered, to name its saved runs.

        After a child process, no test could be shown to be unaffected.
        """

        def register(plugin: object, name: str | None = None) -> object:
            if getattr(plugin, "__name__", None) == "pytest_benchmark.plugin":
                vars(plugin)["get_tag"] = lambda: "unsaved"
            return original(plugin, name)

        original, pluginmanager.register = pluginmanager.register, register

    def pytest_plugin_registered(self, plugin: object, manager: Any) -> None:
        module = getattr(plugin, "__name__", None) or type(plugin).__module__
        if module.partition(".")[0] in _TURNED_OFF and (name := manager.get_name(plugin)):
            # If it were only removed, a second copy on the import path would be loaded.
            manager.set_blocked(name)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        self._note((yield))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, None]:
        session.config.args = self._choose_targets(session.config.args)
        self._note((yield))

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.error = self.error or BenchmarkError(describe(excinfo.value))

    def pytest_configure(self, config: pytest.Config) -> None:
        for marker in _THEIR_MARKERS:
            config.addinivalue_line("markers", f"{marker}: known to Dr. Compile")
        # The fixture of the plugin that is registered last wins.
        config.pluginmanager.register(self._collection.fixtures)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report, file = (yield).get_result(), file_of(collector)
        if report.failed:
            self._collection.failed[file] = failure_text(report)
        elif report.skipped:
            self._collection.skipped[file] = skip_text(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.collected = True
        self._collection.tests = [x for x in session.items if isinstance(x, pytest.Function)]
        try:
            self._action(self._collection)
        except BaseException as error:
            self.error = error
        return True

    def _note(self, outcome: Any) -> None:
        if not outcome.excinfo:
            return
        error = outcome.excinfo[1]
        if self._collection.failed:
            self.error = BenchmarkError(next(iter(self._collection.failed.values())))
        elif not isinstance(error, pytest.UsageError):
            self.error = BenchmarkError(describe(error.__cause__ or error))
        elif str(error).startswith("not found"):
            self.error = BenchmarkError(f"pytest finds no such test. {error}")
        else:
            reason = str(error).rpartition("error: ")[2]
            self.error = UnsupportedEnvironment(
                f"pytest refuses its arguments or settings: {reason}\n"
                "Correct `suite`, or have `setup` install the plugins that your tests need."
            )
