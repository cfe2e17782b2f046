"""Finding the benchmarks that a side's suite declares."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.counter.choose import NO_COUNTER
from drcompile.measure.environment.side import Side
from drcompile.measure.suite.install import Suite
from drcompile.measure.workers.channel import WorkerError
from drcompile.measure.workers.client import ForkServers
from drcompile.measure.workers.pool import in_parallel
from drcompile.pytest_entry import PytestEntry
from drcompile.suite_files import builtin_label
from drcompile.worker.collect.decorator import COMPILE_TIME
from drcompile.worker.protocol import PytestInputs

MAX_BENCHMARKS = 5000
# A test's name may come from the order of a set, and both sides must find the same names.
_SAME_ORDER = {"PYTHONHASHSEED": "0"}
# Otherwise asking for a GPU starts CUDA, which no fork can then use.
_ASK_NVML = _SAME_ORDER | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}


@dataclass(frozen=True)
class BenchmarkInfo:
    """What the driver knows about a benchmark before it runs."""

    name: str
    file: str
    metric: str = COMPILE_TIME
    line: int = 1
    cost: float | None = None
    torch: bool = False
    """Whether it needs torch."""
    cold: bool = False
    """Whether its process must not have imported anything for it."""
    gpu: bool = False
    restart: bool = False
    """Whether another process must run it first, to fill the caches on disk."""
    size: int | None = None
    """The value of the argument that `scale` names."""
    skipped: str | None = None
    """Why it cannot run on this machine."""
    pytest: tuple[str, ...] = ()
    """pytest's arguments for its file, if it is a test."""
    unproven: bool = False
    """It is a test that failed before it compiled anything, so it may be no benchmark at all."""
    prefix: str = ""
    """The start of `name`, which says which environment it is from."""

    @property
    def declared_name(self) -> str:
        """Its name in its file."""
        return self.name.removeprefix(self.prefix)

    @property
    def location(self) -> str:
        """Its file and line, as messages show them."""
        file = builtin_label(self.file) if Path(self.file).is_absolute() else self.file
        return f"{file}:{self.line}"

    @property
    def seconds(self) -> float:
        """A rough estimate of the time that one side takes."""
        return 0 if self.skipped else self.cost or (20 if self.torch else 4)


@dataclass
class CollectedSuite:
    """One side's benchmarks by name, and the problems met while finding them."""

    benchmarks: dict[str, BenchmarkInfo] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """The error of each file that does not import."""
    clashes: list[str] = field(default_factory=list)
    """A message for each name that is declared twice."""
    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """pytest's arguments for each file that was read, which are empty if it has no tests."""
    unlisted: set[str] = field(default_factory=set)
    """The files whose tests are unknown, because pytest did not start."""
    pytest_inputs: dict[str, PytestInputs] = field(default_factory=dict)
    """What the tests of each file depend on."""

    def cannot_list(self, side: Side, entry: PytestEntry, files: Sequence[str], error: str) -> None:
        """Record that pytest failed before it got to any file. The first stands for them all."""
        self.broken[files[0]] = error
        self.files[files[0]] = entry.arguments_for(files[0], side.directory)
        self.unlisted.update(files)

    def is_unknown(self, file: str) -> bool:
        """Whether an error hides which benchmarks this file has."""
        return file in self.broken or file in self.unlisted

    def add(self, benchmark: BenchmarkInfo) -> None:
        """Add a benchmark, or record a clash if its name is taken."""
        if first := self.benchmarks.get(benchmark.name):
            if first.pytest and benchmark.pytest:  # Two entries select the same test.
                return
            self.clashes.append(
                f'Two benchmarks are named "{benchmark.name}": {first.location} and '
                f"{benchmark.location}. Rename one, or give it `name=`."
            )
        else:
            self.benchmarks[benchmark.name] = benchmark
        if len(self.benchmarks) > MAX_BENCHMARKS:
            raise UserError(
                f"The suite is over the limit of {MAX_BENCHMARKS:,} benchmarks. Narrow `suite`."
            )


def collect(suites: Sequence[tuple[Side, Suite]], seconds: float) -> list[CollectedSuite]:
    """Find each side's benchmarks, by importing each file in its own process, with no counter.

    The suite's files must already be installed in the side's checkout.
    """
    with ForkServers() as servers:
        return in_parallel(
            lambda pair: _collect_side(*pair, seconds, servers), suites, len(suites), servers
        )


def _collect_side(side: Side, suite: Suite, seconds: float, servers: ForkServers) -> CollectedSuite:
    collected, seconds = CollectedSuite(), max(seconds, 60)
    if side.failure:
        for entry, files in suite.pytest.items():
            collected.cannot_list(side, entry, files, side.failure)
        collected.broken |= dict.fromkeys(suite.paths(), side.failure)
        return collected
    server, has_torch = servers.start(side, NO_COUNTER, _SAME_ORDER, torch=False), False
    sources: list[tuple[str, tuple[str, ...]]] = [(path, ()) for path in suite.paths()]
    for entry, files in suite.pytest.items():
        try:
            listed = server.list_test_files(entry.arguments(side.directory), seconds)
        except WorkerError as error:
            collected.cannot_list(side, entry, files, _with_hint(side.relative(str(error)), side))
            continue
        sources += [(path, entry.arguments_for(path, side.directory)) for path in listed]
    in_suite = {str(side.tree / path): path for path in suite.paths()}
    for number, (path, pytest) in enumerate(sources):
        collected.files[path] = pytest
        try:
            answer = server.collect(path, seconds, pytest)
        except WorkerError as error:
            collected.broken[path] = _with_hint(side.relative(str(error)), side)
            continue
        if answer["pytest"]:
            collected.pytest_inputs[path] = answer["pytest"]
        for declared, declared_in in zip(answer["benchmarks"], answer["declared_in"], strict=True):
            # Leave out the benchmarks of another suite file that this one imports.
            if pytest or in_suite.get(declared_in, path) == path:
                info = BenchmarkInfo(file=path, pytest=pytest, prefix=suite.prefix, **declared)
                collected.add(replace(info, name=suite.prefix + info.name))
            if pytest and not declared["skipped"]:
                _check_in_suite(path, suite)
        if answer["torch"] and not has_torch and len(sources) - number > 2:
            # Import torch once for the remaining files. If that fails, the samples report it.
            has_torch, faster = True, servers.start(side, NO_COUNTER, _ASK_NVML, torch=True)
            with contextlib.suppress(WorkerError):
                faster.collect(path, seconds, pytest)
                server = faster
    return collected


def _check_in_suite(path: str, suite: Suite) -> None:
    """Refuse tests that each side would run its own version of."""
    if path not in suite.files_and_helpers:
        raise UserError(
            f"pytest collects {path}, which is not known as a test file, so a pull request could "
            "edit its tests to hide a slowdown. Add it to `helpers`, or leave it out with --ignore."
        )


def _with_hint(error: str, side: Side) -> str:
    if error.endswith("No module named 'torch'"):
        return (
            f"{error}\nInstall torch for {side.python.executable}, or set `python` or `setup` "
            "in [tool.drcompile]."
        )
    return error
