"""Rounds of sampling, and turning their workers' results into samples."""

import contextlib
import logging
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from drcompile.errors import UserError
from drcompile.judge.collisions import least_disturbed
from drcompile.measure.cost_parts import read_costs
from drcompile.measure.counter.choose import NO_COUNTER, Counter
from drcompile.measure.counter.native_build import build_allocator
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.profile_merge import join_passes, own_costs
from drcompile.measure.sampling.source_merge import source_profile
from drcompile.measure.sampling.tasks import SampleTask
from drcompile.measure.sampling.workers import WorkerOptions, Workers, new_hash_seed
from drcompile.measure.sites import place_sites
from drcompile.measure.workers.channel import RefusedError, WorkerError
from drcompile.measure.workers.client import ForkServers
from drcompile.models.measurements import Sample, SideSamples
from drcompile.worker.protocol import SampleResult

logger = logging.getLogger(__name__)


class Sampler:
    """Starts rounds of sampling, and keeps what their samples show about each side."""

    def __init__(
        self,
        counter: Counter,
        timeout: float,
        import_check: ImportCheck,
        progress: Progress,
        *,
        costs: bool = False,
    ) -> None:
        self.costs = costs
        """Whether to compare the costs other than instructions."""
        self.counter, self.timeout, self.progress = counter, timeout, progress
        self.import_check = import_check
        self.used_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        """By side, the optional hooks in torch through which something was counted."""
        self.missing_hooks: dict[str, set[str]] = {"base": set(), "head": set()}
        self._counts: dict[str, dict[str, list[int]]] = defaultdict(
            lambda: {"base": [], "head": []}
        )
        self._allocator: str | None = None
        # Under Valgrind there is a C compiler. With a hardware counter, samples can do without.
        try:
            self._allocator = None if counter == NO_COUNTER else str(build_allocator())
        except UserError as error:
            logger.debug("Using Python's own allocator: %s", error)

    @contextlib.contextmanager
    def round(self, number: int) -> Iterator["Round"]:
        """Start a round, with a new hash seed for both sides. Its processes end with the block."""
        hash_seeds = dict.fromkeys(("base", "head"), new_hash_seed())
        options = WorkerOptions(
            self.counter, self.timeout, hash_seeds, self._allocator, startup=self.costs
        )
        with ForkServers() as servers:
            yield Round(number, Workers(servers, options, self.report), self)

    def note_hooks(self, side: Side, result: SampleResult) -> None:
        self.used_hooks[side.name].update(result.get("used_hooks", ()))
        self.missing_hooks[side.name].update(result.get("missing_hooks", ()))

    def report(self, task: SampleTask, count: int | None) -> None:
        """Report a finished run, and the change so far if it completes a pair."""
        name, side = task.benchmark.name, task.side.name
        self.progress.sampled(name, side, count)
        if count is not None:
            logger.debug("%s on %s counted %d", name, side, count)
            counts = self._counts[name]
            counts[side].append(count)
            if (pairs := min(map(len, counts.values()))) == len(counts[side]):
                base, head = (statistics.median(each) for each in counts.values())
                self.progress.provisional(name, 100 * (head / base - 1), pairs)


class Round:
    """Runs tasks in processes that no other round shares, and turns the results into samples."""

    def __init__(self, number: int, workers: Workers, sampler: Sampler) -> None:
        self._number, self._workers, self._sampler = number, workers, sampler

    def run(self, stage: str, tasks: Sequence[SampleTask]) -> list[SideSamples]:
        """Run the tasks in parallel, and return their results in the same order."""
        if not tasks:
            return []
        self._sampler.progress.stage(stage, sum(task.runs for task in tasks))
        logger.debug("Round %d: %s", self._number, stage)
        return self._workers.run(self._read_results, tasks)

    def _read_results(self, task: SampleTask, results: Iterator[SampleResult]) -> SideSamples:
        samples, passes, failure = [], [], SideSamples()
        costs, traced = SideSamples(), None
        try:
            for done, result in enumerate(results, 1):
                if done > task.sample_runs:
                    passes += [result["profile"]] if "profile" in result else []
                else:
                    self._sampler.import_check.check(task.side, result["modules"])
                    self._sampler.note_hooks(task.side, result)
                    costs = costs.joined(_costs_of(task, result))
                    if task.kind == "count":
                        samples.append(self._to_sample(task, result))
                    elif task.kind == "traced_work":
                        traced = source_profile(result["traced_work"], task.side)
        except (WorkerError, UserError, ValueError) as error:
            # A failure in a profile loses the profile, and changes no verdict.
            if task.profile and len(samples) == task.sample_runs:
                logger.debug(
                    "No profile of %s on %s: %s", task.benchmark.name, task.side.name, error
                )
            elif isinstance(error, WorkerError):
                failure = failed(task.side, error)
            else:
                raise
        profile = join_passes(passes, task.side, task.benchmark.metric) if passes else None
        kept = least_disturbed(samples, task.tries)
        found = SideSamples(samples=kept, profile=profile, traced=traced)
        return failure.joined(found).joined(costs)

    def _to_sample(self, task: SampleTask, result: SampleResult) -> Sample:
        try:
            return Sample(
                count=result["count"],
                round=self._number,
                work=result["work"],
                sites=place_sites(task.side, result.get("sites", ())),
                threads=result["threads"],
            )
        except ValidationError:
            raise UserError(
                f"The counter ({self._sampler.counter.name}) read {result['count']} for "
                f"{task.benchmark.name}, so it is not working. Run `drcompile doctor`."
            ) from None


def _costs_of(task: SampleTask, result: SampleResult) -> SideSamples:
    if (profile := result.get("profile")) and profile["kind"] == "calls":
        return SideSamples(functions_by_size=[own_costs(profile, task.side)])
    readings = result["costs"]
    # A counter or a hook slows the guards.
    if task.kind != "uncounted":
        readings.pop("guard_latency_us", None)
    return read_costs(task.side, readings)


def failed(side: Side, error: WorkerError) -> SideSamples:
    """The result of a run that crashed, timed out or was refused."""
    return SideSamples(
        errors=[side.relative(str(error))[-4000:]], refused=isinstance(error, RefusedError)
    )
