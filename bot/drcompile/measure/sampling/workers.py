"""The worker processes of one round, and which of them each sample comes from."""

import contextlib
import logging
import random
import shutil
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from drcompile.measure import machine
from drcompile.measure.counter.choose import NO_COUNTER, Counter
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.batches import Batches, BatchPlan, plan_batches
from drcompile.measure.sampling.tasks import SampleTask, forks_from_torch
from drcompile.measure.workers.batch import Batch
from drcompile.measure.workers.benchmark_process import BenchmarkProcess
from drcompile.measure.workers.channel import IMPORT_SECONDS, TryAgainError, WorkerError
from drcompile.measure.workers.client import ForkServer, ForkServers
from drcompile.measure.workers.pool import in_parallel
from drcompile.worker.collect.decorator import WHOLE_CALL
from drcompile.worker.protocol import (
    BenchmarkOptions,
    ProbeOptions,
    ProfileRequest,
    SampleRequest,
    SampleResult,
)

Result = TypeVar("Result")
Report = Callable[[SampleTask, int | None], None]
"""Is told of each run as it ends, with its count if it has one."""

# Hash seeds and layouts differ from run to run, so that a second run is independent evidence.
_random = random.SystemRandom()

# Where a restart's first process leaves its compiler caches, and the files of its private folders.
_CACHES, _FILES = "caches", "files"

logger = logging.getLogger(__name__)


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

    def __init__(
        self, servers: ForkServers, options: WorkerOptions, report: Report = lambda *_: None
    ) -> None:
        self._servers, self._options, self._report = servers, options, report
        self._shared: dict[object, ForkServer] = {}
        self._lock = threading.Lock()

    def run(
        self,
        work: Callable[[SampleTask, Iterator[SampleResult]], Result],
        tasks: Sequence[SampleTask],
    ) -> list[Result]:
        """Give `work` each task and the results of its runs, and return what it returns.

        As many run at once as the machine allows. A run that fails raises from the iterator.
        """
        forking_sides = {task.side for task in tasks if forks_from_torch(task.benchmark)}
        threads = machine.jobs(sum(map(_fork_server_memory, forking_sides)))
        logger.debug("Running %d tasks, %d at once", len(tasks), threads)
        batches, done = Batches(self._start_batch, self._take), dict[int, Result]()

        def run_batch(plan: BatchPlan) -> None:
            with contextlib.closing(batches.run(plan)) as finished:
                for task, results in finished:
                    done[id(task)] = work(task, iter(results))

        def run_alone(task: SampleTask) -> None:
            while id(task) not in done:
                with contextlib.suppress(TryAgainError):
                    done[id(task)] = work(task, self._run_alone(task))

        in_parallel(run_batch, plan_batches(tasks, threads), threads, self._servers)
        # The longest go first, so that the other cores do not wait for one of them at the end.
        longest_first = sorted(tasks, key=lambda task: -task.benchmark.seconds * task.runs)
        in_parallel(run_alone, longest_first, threads, self._servers)
        return [done[id(task)] for task in tasks]

    def _run_alone(self, task: SampleTask) -> Iterator[SampleResult]:
        """Yield each run's result: from forks of one process if possible, else from new ones."""
        try:
            if task.side.failure:
                raise WorkerError(task.side.failure)
            with self._filled_caches(task) as filled, self._processes(task) as processes:
                for run, (process, fork) in zip(range(task.runs), processes, strict=False):
                    result = self._take(process, task, run, fork=fork, filled=filled)
                    task = replace(task, expected_count=task.expected_count or result["count"])
                    yield result
        except WorkerError:
            self._report(task, None)
            raise

    @contextlib.contextmanager
    def _start_batch(self, task: SampleTask) -> Iterator[Batch]:
        info, seconds = task.benchmark, self._options.timeout
        options = self._benchmark_options(task)
        # Valgrind gives every new Python the same addresses, so there a fork is as good as one.
        emulated = bool(self._counter_for(task).launcher)
        with (
            contextlib.nullcontext(self._shared_server(task, torch=False))
            if emulated
            else contextlib.closing(self._start_server(task, torch=False)) as server,
            server.start_batch(
                info.file, info.declared_name, seconds, options=options, pytest=info.pytest
            ) as batch,
        ):
            yield batch

    def _take(
        self,
        process: BenchmarkProcess,
        task: SampleTask,
        run: int,
        *,
        fork: bool = False,
        filled: Path | None = None,
    ) -> SampleResult:
        """Take the task's run with this index."""
        folder, (kind, size) = task.side.sandboxes.scratch_path(), task.run_at(run)
        request = self._request(task, folder, fork=fork)
        request["size"], request["filled"] = size, str(filled / _CACHES) if filled else None
        if kind:
            request["profile"] = ProfileRequest(kind=kind, expected_count=task.expected_count)
        try:
            files = filled and filled / _FILES
            result = process.sample(request, self._options.timeout, files_from=files)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        counted = task.kind == "count" and run < task.sample_runs
        self._report(task, (counted and result["count"]) or None)
        return result

    def _processes(
        self, task: SampleTask
    ) -> AbstractContextManager[Iterator[tuple[BenchmarkProcess, bool]]]:
        """Give a process for each run that is asked for, and whether the run is to fork from it."""

        def processes() -> Generator[tuple[BenchmarkProcess, bool], None, None]:
            timeout = self._options.timeout
            if forks_from_torch(task.benchmark):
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
        for server in {
            self._shared_server(task) for task in tasks if forks_from_torch(task.benchmark)
        }:
            with contextlib.suppress(WorkerError):  # Each task reports it.
                server.wait()

    def _counter_for(self, task: SampleTask) -> Counter:
        counter = self._options.counter
        if task.kind in ("uncounted", "traced_work", "fill"):
            # A restart needs the same variables in both processes, since they enter cache keys.
            return counter.switched_off() if task.benchmark.restart else NO_COUNTER
        return counter

    def _shared_server(self, task: SampleTask, *, torch: bool = True) -> ForkServer:
        with self._lock:
            counter = self._counter_for(task)
            key = task.side.name, counter.name, counter.spec["kind"], task.kind == "fill", torch
            if key not in self._shared:
                self._shared[key] = self._start_server(task, torch=torch)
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
        return self._servers.start(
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
        info, options = task.benchmark, self._benchmark_options(task)
        return server.start_benchmark(
            info.file, info.declared_name, seconds, options=options, pytest=info.pytest
        )

    def _benchmark_options(self, task: SampleTask) -> BenchmarkOptions:
        return BenchmarkOptions(
            cold=task.benchmark.cold,
            profiled=task.profiled,
            # A compile is varied enough to average the allocator out, and a plain loop is not.
            allocator=self._options.allocator if task.benchmark.metric == WHOLE_CALL else None,
            allocator_seed=_random.getrandbits(60),
            purpose=task.kind,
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


def _fork_server_memory(side: Side) -> float:
    cuda = any(name.startswith("nvidia-") for name in side.python.packages)
    return (1.7 if cuda else 0.7) * machine.GIB
