"""The worker processes of one round, and which of them each sample comes from."""

import contextlib
import logging
import random
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, TypeVar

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
    SampleRequest,
    SampleResult,
)

Result = TypeVar("Result")

# Hash seeds and layouts differ from run to run, so that a second run is independent evidence.
_random = random.SystemRandom()

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SampleTask:
    """The samples to take of one benchmark on one side."""

    benchmark: BenchmarkInfo
    side: Side
    samples: int = 1
    kind: Literal["count", "uncounted", "traced_work"] = "count"
    """Only `count` has a counter. An uncounted task gives only errors and guard latency."""
    profile: bool = False
    """Take the passes of a profile after the samples, of which there may be none."""
    expected_count: int = 0
    """For a profile with no samples before it, about how many instructions one would count."""
    tries: int = 1
    """How many runs make one sample."""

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


class Workers:
    """The worker processes of one round."""

    def __init__(self, servers: ForkServers, options: WorkerOptions) -> None:
        self.servers, self._options = servers, options
        self._shared: dict[tuple[str, str], ForkServer] = {}
        self._lock = threading.Lock()

    def results(self, task: SampleTask) -> Iterator[SampleResult]:
        """Yield each run's result: from forks of one process if possible, else from new ones."""
        if task.side.failure:
            raise WorkerError(task.side.failure)
        timeout, expected_count = self._options.timeout, task.expected_count
        passes = [*[None] * task.sample_runs, *(PASSES if task.profile else ())]

        def run(process: BenchmarkProcess, kind: ProfilePass | None, *, fork: bool) -> SampleResult:
            nonlocal expected_count
            profile = ProfileRequest(kind=kind, expected_count=expected_count) if kind else None
            result = self._take_sample(process, task, profile, fork=fork)
            expected_count = expected_count or result["count"]
            return result

        if _forks(task.benchmark):
            with self._start_benchmark(self._shared_server(task), task, timeout) as process:
                if process.forkable:
                    for kind in passes:
                        yield run(process, kind, fork=True)
                    return
        seconds = timeout + (IMPORT_SECONDS if task.benchmark.torch else 0)
        for kind in passes:
            with (
                contextlib.closing(self._start_server(task, torch=False)) as server,
                self._start_benchmark(server, task, seconds) as process,
            ):
                yield run(process, kind, fork=False)

    def start_shared_servers(self, tasks: Sequence[SampleTask]) -> None:
        """Start the fork servers that these tasks share, and wait until they are ready."""
        for server in {self._shared_server(task) for task in tasks if _forks(task.benchmark)}:
            with contextlib.suppress(WorkerError):  # Each task reports it.
                server.wait()

    def _counter_for(self, task: SampleTask) -> Counter:
        return self._options.counter if task.kind == "count" else NO_COUNTER

    def _shared_server(self, task: SampleTask) -> ForkServer:
        with self._lock:
            key = task.side.name, self._counter_for(task).name
            if key not in self._shared:
                self._shared[key] = self._start_server(task, torch=True)
            return self._shared[key]

    def _start_server(self, task: SampleTask, *, torch: bool) -> ForkServer:
        side, probes = task.side, self._options.probes
        hash_seed = self._options.hash_seeds[side.name]
        variables = {"PYTHONHASHSEED": str(hash_seed), "PYTHONDONTWRITEBYTECODE": "1"}
        if task.benchmark.gpu:
            # With one thread, Triton's compiler runs in the counted process and outweighs Inductor.
            variables["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        else:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        probe = probes[side.name] if probes else None
        return self.servers.start(
            side, self._counter_for(task), variables, torch=torch, probe=probe
        )

    def _start_benchmark(
        self, server: ForkServer, task: SampleTask, seconds: float
    ) -> AbstractContextManager[BenchmarkProcess]:
        options = BenchmarkOptions(
            cold=task.benchmark.cold,
            profiled=task.profile,
            # A compile is varied enough to average the allocator out, and a plain loop is not.
            allocator=self._options.allocator if task.benchmark.metric == WHOLE_CALL else None,
            allocator_seed=_random.getrandbits(60),
        )
        return server.start_benchmark(
            task.benchmark.file, task.benchmark.name, seconds, options=options
        )

    def _take_sample(
        self,
        process: BenchmarkProcess,
        task: SampleTask,
        profile: ProfileRequest | None,
        *,
        fork: bool,
    ) -> SampleResult:
        folder = task.side.sandboxes.scratch_path()
        request = SampleRequest(
            counter=self._counter_for(task).spec,
            seed=_random.getrandbits(60),
            folder=str(folder),
            fork=fork,
            timeout=self._options.timeout,
            profile=profile,
            traced_work=task.kind == "traced_work",
        )
        try:
            return process.sample(request, self._options.timeout)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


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
