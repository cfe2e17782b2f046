"""Taking samples: which process each one comes from, and how many run at once."""

import contextlib
import logging
import random
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from drcompile.errors import UserError
from drcompile.judge.collisions import least_disturbed
from drcompile.measure import machine
from drcompile.measure.counter.choose import NO_COUNTER, Counter
from drcompile.measure.counter.native_build import build_allocator
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.profile_merge import PASSES, join_passes
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.workers.channel import RefusedError, WorkerError
from drcompile.measure.workers.client import (
    IMPORT_SECONDS,
    BenchmarkProcess,
    ForkServer,
    ForkServers,
    TryAgainError,
)
from drcompile.measure.workers.pool import in_parallel
from drcompile.models.measurements import BreakOrRecompile, Sample, SideSamples
from drcompile.worker.collect.decorator import WHOLE_CALL
from drcompile.worker.protocol import BenchmarkOptions, SampleRequest, SampleResult

# Hash seeds and layouts differ from run to run, so that a second run is independent evidence.
_random = random.SystemRandom()

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SampleTask:
    """The samples to take of one benchmark on one side."""

    benchmark: BenchmarkInfo
    side: Side
    samples: int = 1
    kind: Literal["count", "uncounted", "profile"] = "count"
    """An uncounted task gives only errors and guard latency. A profile task gives no samples."""
    expected_count: int = 0
    """For a profile, about how many instructions one sample counts."""
    tries: int = 1
    """How many runs make one sample."""

    @property
    def runs(self) -> int:
        return self.samples * self.tries


class Sampler:
    """Starts rounds of sampling, and keeps what their samples show about each side."""

    def __init__(
        self, counter: Counter, timeout: float, import_check: ImportCheck, progress: Progress
    ) -> None:
        self.counter, self.progress = counter, progress
        self._timeout, self._import_check = timeout, import_check
        self.used_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        """By side, the optional hooks in torch through which something was counted."""
        self.missing_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        self._allocator: str | None = None
        # Under Valgrind there is a C compiler. With a hardware counter, samples can do without.
        try:
            self._allocator = str(build_allocator())
        except UserError as error:
            logger.debug("Using Python's own allocator: %s", error)

    @contextlib.contextmanager
    def round(self, number: int) -> Iterator["Round"]:
        """Start a round. All its processes end with the block."""
        with ForkServers() as servers:
            workers = _Workers(servers, self.counter, self._timeout, self._allocator)
            yield Round(number, workers, self.progress, self._check_result)

    def _check_result(self, side: Side, result: SampleResult) -> None:
        self._import_check.check(side, result["modules"])
        self.used_hooks[side.name].update(result.get("used_hooks", ()))
        self.missing_hooks[side.name].update(result.get("missing_hooks", ()))


class Round:
    """Runs tasks in processes that no other round shares, and turns the results into samples."""

    def __init__(
        self,
        number: int,
        workers: "_Workers",
        progress: Progress,
        check_result: Callable[[Side, SampleResult], None],
    ) -> None:
        self._number, self._workers = number, workers
        self._progress, self._check_result = progress, check_result

    def run(self, stage: str, tasks: Sequence[SampleTask]) -> list[SideSamples]:
        """Run the tasks in parallel, and return their results in the same order."""
        if not tasks:
            return []
        self._progress.stage(stage, sum(task.runs for task in tasks))
        forking_sides = {task.side for task in tasks if _forks(task.benchmark)}
        threads = machine.jobs(sum(map(_fork_server_memory, forking_sides)))
        logger.debug("Round %d: %s, %d tasks, %d at once", self._number, stage, len(tasks), threads)
        # The longest go first, so that the other cores do not wait for one of them at the end.
        seconds = [task.benchmark.seconds * task.runs for task in tasks]
        order = sorted(range(len(tasks)), key=lambda index: -seconds[index])
        longest_first = [tasks[index] for index in order]
        results = in_parallel(self._run_task, longest_first, threads, self._workers.servers)
        by_index = dict(zip(order, results, strict=True))
        return [by_index[index] for index in range(len(tasks))]

    def _run_task(self, task: SampleTask) -> SideSamples:
        while True:
            with contextlib.suppress(TryAgainError):
                return self._profile(task) if task.kind == "profile" else self._sample(task)

    def _sample(self, task: SampleTask) -> SideSamples:
        samples, errors, refused, latency = [], [], False, None
        try:
            for result in self._workers.results(task):
                self._check_result(task.side, result)
                self._report(task, result["count"] if task.kind == "count" else None)
                if task.kind == "count":
                    samples.append(self._to_sample(task, result))
                else:
                    latency = result.get("guard_latency_us")
        except WorkerError as error:
            errors.append(task.side.relative(str(error))[-4000:])
            refused = isinstance(error, RefusedError)
            self._report(task, None)
        return SideSamples(
            samples=least_disturbed(samples, task.tries),
            errors=errors,
            refused=refused,
            guard_latency_us=latency,
        )

    def _profile(self, task: SampleTask) -> SideSamples:
        """Take both passes of a profile. A failure loses the profile, and changes no verdict."""
        passes = []
        try:
            for result in self._workers.results(task):
                if "profile" in result:
                    passes.append(result["profile"])
                self._report(task, None)
        except (WorkerError, UserError, ValueError) as error:
            logger.debug("No profile of %s on %s: %s", task.benchmark.name, task.side.name, error)
        return SideSamples(profile=join_passes(passes, task.side, task.benchmark.metric))

    def _report(self, task: SampleTask, count: int | None) -> None:
        if count is not None:
            logger.debug("%s on %s counted %d", task.benchmark.name, task.side.name, count)
        self._progress.sampled(task.benchmark.name, task.side.name, count)

    def _to_sample(self, task: SampleTask, result: SampleResult) -> Sample:
        sites = [
            BreakOrRecompile.model_validate({**site, "file": task.side.source_of(site["file"])})
            for site in result.get("sites", ())
        ]
        try:
            return Sample(
                count=result["count"],
                round=self._number,
                work=result["work"],
                sites=sites,
                threads=result["threads"],
            )
        except ValidationError:
            raise UserError(
                f"The counter ({self._workers.counter.name}) read {result['count']} for "
                f"{task.benchmark.name}, so it is not working. Run `drcompile doctor`."
            ) from None


class _Workers:
    """The worker processes of one round. They have a new hash seed, which both sides share."""

    def __init__(
        self, servers: ForkServers, counter: Counter, timeout: float, allocator: str | None
    ) -> None:
        self.servers, self.counter = servers, counter
        self._timeout, self._allocator = timeout, allocator
        self._hash_seed = _random.randrange(10**9, 4 * 10**9)
        self._shared: dict[tuple[str, str], ForkServer] = {}
        self._lock = threading.Lock()

    def results(self, task: SampleTask) -> Iterator[SampleResult]:
        """Yield each run's result: from forks of one process if possible, else from new ones."""
        if task.side.failure:
            raise WorkerError(task.side.failure)
        if _forks(task.benchmark):
            with self._start_benchmark(self._shared_server(task), task, self._timeout) as process:
                if process.forkable:
                    for index in range(task.runs):
                        yield self._take_sample(process, task, index, fork=True)
                    return
        seconds = self._timeout + (IMPORT_SECONDS if task.benchmark.torch else 0)
        for index in range(task.runs):
            with (
                contextlib.closing(self._start_server(task, torch=False)) as server,
                self._start_benchmark(server, task, seconds) as process,
            ):
                yield self._take_sample(process, task, index, fork=False)

    def _counter_for(self, task: SampleTask) -> Counter:
        return NO_COUNTER if task.kind == "uncounted" else self.counter

    def _shared_server(self, task: SampleTask) -> ForkServer:
        with self._lock:
            key = task.side.name, self._counter_for(task).name
            if key not in self._shared:
                self._shared[key] = self._start_server(task, torch=True)
            return self._shared[key]

    def _start_server(self, task: SampleTask, *, torch: bool) -> ForkServer:
        variables = {"PYTHONHASHSEED": str(self._hash_seed), "PYTHONDONTWRITEBYTECODE": "1"}
        if task.benchmark.gpu:
            # With one thread, Triton's compiler runs in the counted process and outweighs Inductor.
            variables["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        else:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        return self.servers.start(task.side, self._counter_for(task), variables, torch=torch)

    def _start_benchmark(
        self, server: ForkServer, task: SampleTask, seconds: float
    ) -> AbstractContextManager[BenchmarkProcess]:
        options = BenchmarkOptions(
            cold=task.benchmark.cold,
            profiled=task.kind == "profile",
            # A compile is varied enough to average the allocator out, and a plain loop is not.
            allocator=self._allocator if task.benchmark.metric == WHOLE_CALL else None,
            allocator_seed=_random.getrandbits(60),
        )
        return server.start_benchmark(
            task.benchmark.file, task.benchmark.name, seconds, options=options
        )

    def _take_sample(
        self, process: BenchmarkProcess, task: SampleTask, index: int, *, fork: bool
    ) -> SampleResult:
        folder = task.side.sandboxes.scratch_path()
        request = SampleRequest(
            counter=self._counter_for(task).spec,
            seed=_random.getrandbits(60),
            folder=str(folder),
            fork=fork,
            profile=None,
        )
        if task.kind == "profile":
            request["profile"] = {"kind": PASSES[index], "expected_count": task.expected_count}
        try:
            return process.sample(request, self._timeout)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _forks(benchmark: BenchmarkInfo) -> bool:
    """Whether its samples are forks of a process that has imported torch.

    Without torch a new process starts quickly, and forks would share one process's bias.
    """
    return benchmark.torch and not benchmark.gpu and not benchmark.cold


def _fork_server_memory(side: Side) -> float:
    cuda = any(name.startswith("nvidia-") for name in side.python.packages)
    return (1.7 if cuda else 0.7) * machine.GIB
