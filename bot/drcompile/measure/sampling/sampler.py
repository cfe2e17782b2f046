"""Taking samples: which kind of process each comes from, and how many run at once."""

import contextlib
import random
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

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

# Hash seeds and layouts differ from run to run, so that a second run is fresh evidence.
_chance = random.SystemRandom()


@dataclass(frozen=True)
class SampleTask:
    entry: BenchmarkInfo
    side: Side
    samples: int = 1
    counted: bool = True
    """If not, it runs natively, and gives only its errors and its guards' latency."""
    profiled: int = 0
    """If set, about what a sample counts. The job then gives a profile, and no samples."""
    tries: int = 1
    """How many runs make one sample."""

    @property
    def runs(self) -> int:
        return self.samples * self.tries


class Sampler:
    def __init__(
        self, counter: Counter, timeout: float, provenance: ImportCheck, progress: Progress
    ) -> None:
        self.counter, self.timeout = counter, timeout
        self.provenance, self.progress = provenance, progress
        self.used_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        self.missing_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        self.allocator: str | None = None
        # Valgrind's tool has needed a compiler already. A hardware counter does without.
        with contextlib.suppress(UserError):
            self.allocator = str(build_allocator())

    @contextlib.contextmanager
    def round(self, number: int) -> Iterator["Round"]:
        with ForkServers() as roots:
            yield Round(self, number, roots)


class Round:
    """New processes under a new hash seed, which the two sides share."""

    def __init__(self, sampler: Sampler, number: int, roots: ForkServers) -> None:
        self._sampler, self._number, self._roots = sampler, number, roots
        self._hash_seed = _chance.randrange(10**9, 4 * 10**9)
        self._shared: dict[tuple[str, bool], ForkServer] = {}
        self._lock = threading.Lock()

    def run(self, stage: str, jobs: Sequence[SampleTask]) -> list[SideSamples]:
        """One series for each job."""
        if not jobs:
            return []
        self._sampler.progress.stage(stage, sum(job.runs for job in jobs))
        reserved = sum(_root_memory(side) for side in {j.side for j in jobs if _forks(j.entry)})
        # The longest first, so that no core is left alone with a long one at the end.
        order = sorted(range(len(jobs)), key=lambda at: -jobs[at].entry.seconds * jobs[at].runs)
        done = in_parallel(
            lambda at: self._do(jobs[at]), order, machine.jobs(reserved), self._roots
        )
        return [series for _, series in sorted(zip(order, done, strict=True), key=lambda x: x[0])]

    def _do(self, job: SampleTask) -> SideSamples:
        while True:
            with contextlib.suppress(TryAgainError):
                return self._profile(job) if job.profiled else self._count(job)

    def _count(self, job: SampleTask) -> SideSamples:
        fields: dict[str, Any] = {"samples": []}
        try:
            for result in self._results(job):
                fields |= self._read(job, result, fields["samples"])
        except WorkerError as error:
            fields["errors"] = [job.side.relative(str(error))[-4000:]]
            fields["refused"] = isinstance(error, RefusedError)
            self._sampler.progress.sampled(job.entry.name, job.side.name, None)
        return SideSamples(**fields | {"samples": least_disturbed(fields["samples"], job.tries)})

    def _profile(self, job: SampleTask) -> SideSamples:
        """Whatever goes wrong here costs the profile, and no more."""
        passes = []
        with contextlib.suppress(WorkerError, UserError, ValueError):
            for result in self._results(job):
                passes.append(result.get("profile"))
                self._sampler.progress.sampled(job.entry.name, job.side.name, None)
        return SideSamples(profile=join_passes(passes, job.side, job.entry.metric))

    def _results(self, job: SampleTask) -> Iterator[dict[str, Any]]:
        entry, timeout = job.entry, self._sampler.timeout
        if job.side.failure:
            raise WorkerError(job.side.failure)
        if _forks(entry):
            with self._host(self._shared_root(job), job, timeout) as host:
                if host.answer["forkable"]:
                    for index in range(job.runs):
                        yield self._take(host, job, index, fork=True)
                    return
        seconds = timeout + (IMPORT_SECONDS if entry.torch else 0)
        for index in range(job.runs):
            with (
                contextlib.closing(self._start_root(job, torch=False)) as root,
                self._host(root, job, seconds) as host,
            ):
                yield self._take(host, job, index, fork=False)

    def _host(
        self, root: ForkServer, job: SampleTask, seconds: float
    ) -> AbstractContextManager[BenchmarkProcess]:
        entry = job.entry
        return root.host(
            entry.file,
            entry.name,
            seconds,
            cold=entry.cold,
            profiled=bool(job.profiled),
            # A compile is varied enough to average the allocator out, and a plain loop is not.
            allocator=self._sampler.allocator if entry.metric == WHOLE_CALL else None,
            seed=_chance.getrandbits(60),
        )

    def _shared_root(self, job: SampleTask) -> ForkServer:
        with self._lock:
            key = job.side.name, job.counted
            if key not in self._shared:
                self._shared[key] = self._start_root(job, torch=True)
            return self._shared[key]

    def _start_root(self, job: SampleTask, *, torch: bool) -> ForkServer:
        variables = {"PYTHONHASHSEED": str(self._hash_seed), "PYTHONDONTWRITEBYTECODE": "1"}
        if job.entry.gpu:
            # With one, Triton's compiler runs in the counted process, and drowns Inductor.
            variables["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        else:
            variables["CUDA_VISIBLE_DEVICES"] = ""
        return self._roots.start(job.side, self._counter(job), variables, torch=torch)

    def _counter(self, job: SampleTask) -> Counter:
        return self._sampler.counter if job.counted else NO_COUNTER

    def _take(
        self, host: BenchmarkProcess, job: SampleTask, index: int, *, fork: bool
    ) -> dict[str, Any]:
        folder = job.side.sandboxes.scratch_path()
        order = {
            "counter": self._counter(job).spec,
            "seed": _chance.getrandbits(60),
            "folder": str(folder),
            "fork": fork,
            "profile": {"pass": PASSES[index], "expected": job.profiled} if job.profiled else None,
        }
        try:
            return host.sample(order, self._sampler.timeout)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _read(
        self, job: SampleTask, result: dict[str, Any], samples: list[Sample]
    ) -> dict[str, Any]:
        sampler, side = self._sampler, job.side
        sampler.provenance.check(side, result["modules"])
        sampler.used_hooks[side.name].update(result.get("used_hooks", ()))
        sampler.missing_hooks[side.name].update(result.get("missing_hooks", ()))
        count = result["count"] if job.counted else None
        sampler.progress.sampled(job.entry.name, side.name, count)
        if not job.counted:
            return {"guard_latency_us": result.get("guard_latency_us")}
        sites = [
            BreakOrRecompile(**s | {"file": side.source_of(s["file"])})
            for s in result.get("sites", ())
        ]
        try:
            sample = Sample(
                count=result["count"],
                round=self._number,
                work=result["work"],
                sites=sites,
                threads=result["threads"],
            )
        except ValidationError:
            raise UserError(
                f"The counter ({sampler.counter.name}) read {result['count']} for "
                f"{job.entry.name}, which is no count. Run `drcompile doctor`."
            ) from None
        return {"samples": [*samples, sample]}


def _forks(entry: BenchmarkInfo) -> bool:
    """Without torch a process starts quickly, and forks of one would share an offset."""
    return entry.torch and not entry.gpu and not entry.cold


def _root_memory(side: Side) -> float:
    cuda = any(name.startswith("nvidia-") for name in side.python.packages)
    return (1.7 if cuda else 0.7) * machine.GIB
