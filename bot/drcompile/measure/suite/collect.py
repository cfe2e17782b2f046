"""The benchmarks that a side's suite declares."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.counter.choose import NO_COUNTER
from drcompile.measure.environment.side import Side
from drcompile.measure.suite.install import Suite
from drcompile.measure.workers.channel import WorkerError
from drcompile.measure.workers.client import ForkServer, ForkServers, TryAgainError
from drcompile.measure.workers.pool import in_parallel
from drcompile.worker.collect.decorator import COMPILE_TIME
from drcompile.worker.protocol import CollectedFile

MAX_BENCHMARKS = 5000
# Otherwise asking for a GPU starts CUDA, which no fork can then use.
_ASK_NVML = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}


@dataclass(frozen=True)
class BenchmarkInfo:
    name: str
    file: str
    metric: str = COMPILE_TIME
    line: int = 1
    cost: float | None = None
    torch: bool = False
    cold: bool = False
    gpu: bool = False
    skipped: str | None = None

    @property
    def place(self) -> str:
        file = Path(self.file)
        return f"builtin/{file.name}:{self.line}" if file.is_absolute() else f"{file}:{self.line}"

    @property
    def seconds(self) -> float:
        return 0 if self.skipped else self.cost or (20 if self.torch else 4)


@dataclass
class CollectedSuite:
    entries: dict[str, BenchmarkInfo] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """The error of each file that does not import."""
    clashes: list[str] = field(default_factory=list)

    def add(self, entry: BenchmarkInfo) -> None:
        if first := self.entries.get(entry.name):
            self.clashes.append(
                f'Two benchmarks are named "{entry.name}": {first.place} and {entry.place}. '
                "Rename one, or give it `name=`."
            )
        else:
            self.entries[entry.name] = entry
        if len(self.entries) > MAX_BENCHMARKS:
            raise UserError(
                f"The suite is over the limit of {MAX_BENCHMARKS:,} benchmarks. Narrow `suite`."
            )


def collect(suites: Sequence[tuple[Side, Suite]], seconds: float) -> list[CollectedSuite]:
    """Natively, and each file in a process of its own. The suite's files must be in place."""
    with ForkServers() as roots:
        return in_parallel(
            lambda each: _discover(*each, seconds, roots), suites, len(suites), roots
        )


def _discover(side: Side, suite: Suite, seconds: float, roots: ForkServers) -> CollectedSuite:
    catalogue = CollectedSuite()
    if side.failure:
        return CollectedSuite(broken=dict.fromkeys(suite.paths(), side.failure))
    root, has_torch = roots.start(side, NO_COUNTER, {}, torch=False), False
    paths = suite.paths()
    in_suite = {str(side.tree / path): path for path in paths}
    for path in paths:
        try:
            answer = _describe(root, path, seconds)
        except WorkerError as error:
            catalogue.broken[path] = _with_hint(side.relative(str(error)), side)
            continue
        for found, home in zip(answer["benchmarks"], answer["declared_in"], strict=True):
            # Importing another file of the suite does not make its benchmarks this one's.
            if in_suite.get(home, path) == path:
                catalogue.add(BenchmarkInfo(file=path, **found))
        if answer["torch"] and not has_torch and len(paths) - paths.index(path) > 2:
            # The other files need not each import it. If Dynamo is broken, their samples say so.
            has_torch, faster = True, roots.start(side, NO_COUNTER, _ASK_NVML, torch=True)
            with contextlib.suppress(WorkerError):
                _describe(faster, path, seconds)
                root = faster
    return catalogue


def _describe(root: ForkServer, path: str, seconds: float) -> CollectedFile:
    while True:
        with contextlib.suppress(TryAgainError):
            return root.collect(path, max(seconds, 60))


def _with_hint(error: str, side: Side) -> str:
    if error.endswith("No module named 'torch'"):
        return (
            f"{error}\nInstall torch for {side.python.executable}, or set `python` or `setup` "
            "in [tool.drcompile]."
        )
    return error
