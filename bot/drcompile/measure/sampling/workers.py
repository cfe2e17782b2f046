"""The worker processes of one round, and which of them each sample comes from."""

import contextlib
import logging
import random
import shutil
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from drcompile.measure import machine
from drcompile.measure.counter.choose import NO_COUNTER, Counter
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.profile_merge import PASSES
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.workers.channel import WorkerError
from drcompile.measure.workers.client import (
    IMPORT_SECONDS,
    BenchmarkProcess,
    ForkServer,
    ForkServers,
    TryAgainError,
)
from drcompile.measure.workers.pool import in_parallel
from drcompile.worker.collect.decorator import WHOLE_CALL
from drcompile.worker.protocol import (
    BenchmarkOptions,
    ProbeOptions,
    ProfilePass,
    ProfileRequest,
    Purpose,
    SampleRequest,
    SampleResult,
)

Result = TypeVar("Result")

# Hash seeds and layouts differ from run to run, so that a second run is independent evidence.
_random = random.SystemRandom()

# Where a restart's first process leaves its compiler caches, and the files of its private folders.
_CACHES, _FILES = "caches", "files"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SampleTask:
    """The samples to take of one benchmark on one side."""

    benchmark: BenchmarkInfo
    side: Side
    samples: int = 1
    kind: Purpose = "count"
    profile: bool = False
    """Take the passes of a profile after the samples, of which there may be none."""
    expected_count: int = 0
    """For a profile with no samples before it, about how many instructions one would count."""
    tries: int = 1
    """How many runs make one sample."""
    sizes: Sequence[int] = ()
    """The size of each sample, if it is not the benchmark's own."""
    explain: Sequence[str] = ()
    """The measures of costs whose parts are wanted."""

    @property
    def sample_runs(self) -> int:
        return self.samples * self.tries

    @property
    def runs(self) -> int:
        return self.sample_runs + self.profile * len(PASSES)


def new_hash_seed() -> int:
    return _random.randrange(10**9, 4 * 10**9)


@dataclass(frozen=True)
class WorkerOptions:
    """How the processes of one round are started."""

    counter: Counter
    timeout: float
    hash_seeds: Mapping[str, int]
    """By side."""
    allocator: str | None = None
    probes: Mapping[str, ProbeOptions] | None = None
    """By side, if the processes are probes."""
    startup: bool = False
    """Whether to measure start-up."""


class Workers:
    """The worker processes of one round."""

    def __init__(self, servers: ForkServers, options: WorkerOptions) -> None:
        self.servers, self._options = servers, options
        self._shared: dict[object, ForkServer] = {}
        self._lock = threading.Lock()

    def results(self, task: SampleTask) -> Iterator[SampleResult]:
        """Yield each run's result: from forks of one process if possible, else from new ones."""
        if task.side.failure:
            raise WorkerError(task.side.failure)
        expected_count = task.expected_count
        sizes: list[int | None] = [*task.sizes] or [None] * task.sample_runs
        runs: list[tuple[ProfilePass | None, int | None]] = [
            *(("calls" if task.kind == "growth" else None, size) for size in sizes),
            *((kind, None) for kind in PASSES if task.profile),
        ]
        with self._filled_caches(task) as filled, self._processes(task) as processes:
            for (kind, size), (process, fork) in zip(runs, processes, strict=False):
                profile = ProfileRequest(kind=kind, expected_count=expected_count) if kind else None
                folder = task.side.sandboxes.scratch_path()
                request = self._request(task, folder, fork=fork)
                request["profile"], request["size"] = profile, size
                request["filled"] = str(filled / _CACHES) if filled else None
                try:
                    files = filled and filled / _FILES
                    result = process.sample(request, self._options.timeout, files_from=files)
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                expected_count = expected_count or result["count"]
                yield result

    def _processes(
        self, task: SampleTask
    ) -> AbstractContextManager[Iterator[tuple[BenchmarkProcess, bool]]]:
        """Give a process for each run that is asked for, and whether the run is to fork from it."""

        def processes() -> Generator[tuple[BenchmarkProcess, bool], None, None]:
            timeout = self._options.timeout
            if _forks(task.benchmark):
                with self._start_benchmark(self._shared_server(task), task, timeout) as process:
                    while process.forkable:
                        yield process, True
            seconds = timeout + (IMPORT_SECONDS if task.benchmark.torch else 0)
            while True:
                with (
                    contextlib.closing(self._start_server(task, torch=False)) as server,
                    self._start_benchmark(server, task, seconds) as process,
                ):
                    yield process, False

        return _passing_errors_in(processes())

    @contextlib.contextmanager
    def _filled_caches(self, task: SampleTask) -> Iterator[Path | None]:
        """For a restart, run the benchmark in another process, and yield what that left on disk."""
        if not task.benchmark.restart:
            yield None
            return
        folder, fill = task.side.sandboxes.scratch_path(), replace(task, kind="fill", profile=False)
        try:
            with self._processes(fill) as processes:
                process, fork = next(processes)
                request = self._request(fill, folder / _CACHES, fork=fork)
                process.sample(request, self._options.timeout, files_to=folder / _FILES)
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def start_shared_servers(self, tasks: Sequence[SampleTask]) -> None:
        """Start the fork servers that these tasks share, and wait until they are ready."""
        for server in {self._shared_server(task) for task in tasks if _forks(task.benchmark)}:
            with contextlib.suppress(WorkerError):  # Each task reports it.
                server.wait()

    def _counter_for(self, task: SampleTask) -> Counter:
        counter = self._options.counter
        if task.kind in ("uncounted", "traced_work", "fill"):
            # A restart needs the same variables in both processes, since they enter cache keys.
            return counter.switched_off() if task.benchmark.restart else NO_COUNTER
        return counter

    def _shared_server(self, task: SampleTask) -> ForkServer:
        with self._lock:
            counter = self._counter_for(task)
            key = task.side.name, counter.name, counter.spec["kind"], task.kind == "fill"
            if key not in self._shared:
                self._shared[key] = self._start_server(task, torch=True)
            return self._shared[key]

    def _start_server(self, task: SampleTask, *, torch: bool) -> ForkServer:
        side, options, counter = task.side, self._options, self._counter_for(task)
        # As in a real restart, the process that fills the caches has seeds of its own.
        fills = task.kind == "fill"
        hash_seed = options.hash_seeds[side.name] + fills
        variables = {"PYTHONHASHSEED": str(hash_seed), "PYTHONDONTWRITEBYTECODE": "1"}
        if task.benchmark.gpu:
            # With one thread, Triton's compiler runs in the counted process and outweighs Inductor.
            variables["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        else:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        return self.servers.start(
            side,
            counter,
            variables,
            torch=torch,
            probe=options.probes[side.name] if options.probes and not fills else None,
            startup=options.startup and counter is options.counter,
            seed=2 * fills,
        )

    def _start_benchmark(
        self, server: ForkServer, task: SampleTask, seconds: float
    ) -> AbstractContextManager[BenchmarkProcess]:
        options = BenchmarkOptions(
            cold=task.benchmark.cold,
            profiled=task.profile or task.kind == "growth",
            # A compile is varied enough to average the allocator out, and a plain loop is not.
            allocator=self._options.allocator if task.benchmark.metric == WHOLE_CALL else None,
            allocator_seed=_random.getrandbits(60),
            purpose=task.kind,
        )
        info = task.benchmark
        return server.start_benchmark(
            info.file, info.declared_name, seconds, options=options, pytest=info.pytest
        )

    def _request(self, task: SampleTask, folder: Path, *, fork: bool) -> SampleRequest:
        return SampleRequest(
            counter=self._counter_for(task).spec,
            seed=_random.getrandbits(60),
            folder=str(folder),
            fork=fork,
            timeout=self._options.timeout,
            profile=None,
            filled=None,
            size=None,
            explain=[*task.explain],
        )


@contextlib.contextmanager
def _passing_errors_in(items: Generator[Result, None, None]) -> Iterator[Iterator[Result]]:
    """Close a generator after the block, and raise a worker's error where the generator waits.

    A failed process may then ask for another try, with more of its files.
    """
    with contextlib.closing(items):
        try:
            yield items
        except WorkerError as error:
            items.throw(error)


def run_longest_first(
    work: Callable[[SampleTask], Result], tasks: Sequence[SampleTask], servers: ForkServers
) -> list[Result]:
    """Run as many tasks at once as the machine can, and return the results in the tasks' order."""
    forking_sides = {task.side for task in tasks if _forks(task.benchmark)}
    threads = machine.jobs(sum(map(_fork_server_memory, forking_sides)))
    logger.debug("Running %d tasks, %d at once", len(tasks), threads)

    def until_done(task: SampleTask) -> Result:
        while True:
            with contextlib.suppress(TryAgainError):
                return work(task)

    # The longest go first, so that the other cores do not wait for one of them at the end.
    order = sorted(range(len(tasks)), key=lambda i: -tasks[i].benchmark.seconds * tasks[i].runs)
    results = in_parallel(until_done, [tasks[index] for index in order], threads, servers)
    by_index = dict(zip(order, results, strict=True))
    return [by_index[index] for index in range(len(tasks))]


def _forks(benchmark: BenchmarkInfo) -> bool:
    """Whether its samples are forks of a process that has imported torch.

    Without torch a new process starts quickly, and forks would share one process's bias. On macOS,
    the system libraries that torch loads do not survive a fork.
    """
    return benchmark.torch and not benchmark.gpu and not benchmark.cold and sys.platform == "linux"


def _fork_server_memory(side: Side) -> float:
    cuda = any(name.startswith("nvidia-") for name in side.python.packages)
    return (1.7 if cuda else 0.7) * machine.GIB
