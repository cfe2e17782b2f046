"""Probing benchmarks on both sides, before any is counted."""

import contextlib
import itertools
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from drcompile.config import Rules
from drcompile.judge.compile_stats import new_repeat_compiles
from drcompile.judge.costs import costs_in_doubt
from drcompile.judge.decision_rule import PROBES, calls_moved_far
from drcompile.judge.probe_evidence import call_changes
from drcompile.judge.verdict import probe_in_doubt
from drcompile.measure.build.file_watch import watching
from drcompile.measure.cost_parts import read_costs, unexplained, with_evidence
from drcompile.measure.environment.side import Side
from drcompile.measure.reach.traces import Finding, TraceReader
from drcompile.measure.sampling.sampler import Sampler, failed
from drcompile.measure.sampling.tasks import SampleTask
from drcompile.measure.sampling.workers import WorkerOptions, Workers, new_hash_seed
from drcompile.measure.sites import place_sites
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.measure.workers.channel import WorkerError
from drcompile.measure.workers.client import ForkServers
from drcompile.models.measurements import BenchmarkSamples, Observed, Probe, SideSamples
from drcompile.reach.decide import Changes, why_calls_differ
from drcompile.worker.collect.decorator import COMPILE_TIME
from drcompile.worker.protocol import SampleResult

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProbePlan:
    """What the probes of a comparison are for."""

    may_skip: Callable[[str], bool]
    """Whether the benchmark with this name may go uncounted if the change cannot reach it."""
    guide_sampling: bool
    """Their numbers of calls may let one pair of samples decide."""
    probe_only: bool
    """Nothing will be counted."""


@dataclass
class Probed:
    """One benchmark's probes so far."""

    benchmark: SelectedBenchmark
    run: BenchmarkSamples
    findings: list[Finding] = field(default_factory=list)
    reason: str | None = None
    """Why it must be counted, apart from the findings."""

    def why_reached(self) -> str | None:
        """Return why the change may affect the benchmark, or None if it cannot."""
        base, head = self.run.base.probes, self.run.head.probes
        return self._why_met() or why_calls_differ(base[-1].calls, head[-1].calls)

    def only_calls_differ(self) -> bool:
        """Whether the hash seeds may be all that keeps it from being unaffected."""
        return not self._why_met() and bool(self.why_reached())

    def _why_met(self) -> str | None:
        if self.reason or not self.findings or self.run.base.errors or self.run.head.errors:
            return self.reason or "the probe did not run on both sides"
        reasons = [finding.reason for finding in self.findings]
        if len({finding.digest for finding in self.findings}) > 1:
            reasons.append("the probes ran different functions, or imported different modules")
        return next(filter(None, reasons), None)


class Prober:
    """Probes two sides that differ by `changes`."""

    def __init__(
        self,
        sampler: Sampler,
        sides: Sequence[Side],
        changes: Changes,
        plan: ProbePlan,
        rules: Mapping[str, Rules],
    ) -> None:
        self._sampler, self._sides, self._changes = sampler, sides, changes
        self._plan, self._rules = plan, rules
        emulated = bool(sampler.counter.launcher)
        self._readers = {side.name: TraceReader(side, changes, emulated=emulated) for side in sides}
        self._modules: dict[Side, set[tuple[str, str]]] = {side: set() for side in sides}

    def probe(self, benchmarks: Sequence[SelectedBenchmark]) -> list[Probed]:
        """Probe the benchmarks for which that can save work, and mark the unaffected ones."""
        mode = {"probe_only": self._plan.probe_only}
        everything = [
            Probed(each, each.no_samples().model_copy(update=mode), reason=self._reason(each))
            for each in benchmarks
        ]
        wanted = [each for each in everything if self._is_wanted(each)]
        # With a hash seed of its own for each side, a path that depends on the seed can show.
        with self._workers(same_seed=False) as workers, self._watching_data() as opened:
            self._run(workers, "Probing", wanted)
        with self._workers(same_seed=True) as workers, self._watching_data() as opened_later:
            large = [each for each in wanted if self._moved_far(each.run)]
            self._run(workers, "Probing large changes again", large, PROBES - 1)
            self._run(workers, "Probing in new processes", list(filter(self._in_doubt, wanted)))
        if opened := opened | opened_later:
            self._find_readers([each for each in wanted if not each.why_reached()], min(opened))
        if self._sampler.costs:
            self._follow_up_costs([each for each in wanted if each.why_reached()])
        # This reads changed files, so it must not be watched.
        for side, modules in self._modules.items():
            for name, file in sorted(modules):
                self._sampler.import_check.check(side, {name: file})
        # Only the probe may have needed those files, and a cache among them would hide work.
        given_more = {name for side in self._sides for name in side.sandboxes.take_back()}
        for each in everything:
            if each.run.name in given_more:
                each.reason = each.reason or "its probe failed without files that may be caches"
            each.run = self._finished(each)
        return everything

    def _reason(self, benchmark: SelectedBenchmark) -> str | None:
        if not self._plan.may_skip(benchmark.name):
            return "that was asked for"
        if benchmark.added:
            return "head adds it"
        if benchmark.info.gpu:
            return "the probe does not see into Triton's compile workers"
        if benchmark.info.restart:
            return "the process that fills its caches is not probed"
        return self._changes.reaches_all

    def _is_wanted(self, probed: Probed) -> bool:
        info = probed.benchmark.info
        guides = self._plan.guide_sampling and info.metric == COMPILE_TIME
        # Only a probe reads the other costs, and calls a model again to see if it keeps compiling.
        return not info.skipped and (
            guides or self._sampler.costs or self._plan.may_skip(info.name)
        )

    def _in_doubt(self, probed: Probed) -> bool:
        run = probed.run
        to_confirm = self._plan.probe_only and probe_in_doubt(run, self._rules[run.name])
        return to_confirm or bool(new_repeat_compiles(run, ())) or probed.only_calls_differ()

    def _moved_far(self, run: BenchmarkSamples) -> bool:
        threshold = self._rules[run.name].threshold
        return self._plan.guide_sampling and calls_moved_far(call_changes(run), threshold)

    def _follow_up_costs(self, reached: Sequence[Probed]) -> None:
        """Confirm each rise in new processes, then find the places behind it."""
        going_on = [each for each in reached if not (each.run.base.errors or each.run.head.errors)]
        for number in itertools.count():
            going_on = [x for x in going_on if costs_in_doubt(x.run, self._rules[x.run.name])]
            if not going_on:
                break
            # The sides take turns to go first, in case the machine's speed is drifting.
            sides = self._sides[:: -1 if number % 2 == 0 else 1]
            going_on = self._read_costs("Confirming other costs", going_on, sides, {})
        explain = {x.run.name: unexplained(x.run, self._rules[x.run.name]) for x in reached}
        wanted = [each for each in reached if explain[each.run.name]]
        self._read_costs("Finding where costs rose", wanted, self._sides, explain)

    def _read_costs(
        self,
        stage: str,
        probed: Sequence[Probed],
        sides: Sequence[Side],
        explain: Mapping[str, Sequence[str]],
    ) -> list[Probed]:
        """Add one more run of each side, and return the benchmarks for which both worked.

        With `explain`, which has the measures by benchmark, the run adds only their parts.
        """

        def read(task: SampleTask, results: Iterator[SampleResult]) -> SideSamples | None:
            try:
                (result,) = results
            except WorkerError as error:
                logger.debug("%s failed for %s: %s", stage, task.benchmark.name, error)
                return None
            return read_costs(task.side, result["costs"])

        if not probed:
            return []
        tasks = [
            SampleTask(x.benchmark.info, side, kind="costs", explain=explain.get(x.run.name, ()))
            for x in probed
            for side in sides
        ]
        self._sampler.progress.stage(stage, len(tasks))
        with self._workers(same_seed=True) as workers:
            results = workers.run(read, tasks)
        found = {(x.benchmark.name, x.side.name): r for x, r in zip(tasks, results, strict=True)}
        add = BenchmarkSamples.with_parts if explain else BenchmarkSamples.with_costs
        worked = []
        for each in probed:
            if (base := found[each.run.name, "base"]) and (head := found[each.run.name, "head"]):
                each.run = add(each.run, base, head)
                worked.append(each)
        return worked

    def _finished(self, probed: Probed) -> BenchmarkSamples:
        run, reason = with_evidence(probed.run, self._rules[probed.run.name]), probed.why_reached()
        logger.debug("%s is %s", run.name, f"counted, since {reason}" if reason else "unaffected")
        update: dict[str, object] = {"unaffected": not reason}
        if not self._plan.probe_only:
            update["size"] = probed.benchmark.info.size if self._sampler.costs else None
            # The probe itself may be what failed, so only the counted runs can say.
            guides = self._plan.guide_sampling and not (run.base.errors or run.head.errors)
            for name, side in (("base", run.base), ("head", run.head)):
                probes = side.probes if guides or not reason else []
                update[name] = SideSamples(probes=probes, repeats=side.repeats, costs=side.costs)
        return run.model_copy(update=update)

    def _find_readers(self, candidates: Sequence[Probed], path: str) -> None:
        """Find which benchmarks opened a changed data file, by watching one at a time."""
        with self._workers(same_seed=True) as workers:
            by_servers = {path}
            if sys.platform == "linux":
                with self._watching_data() as by_servers:
                    workers.start_shared_servers(self._tasks(candidates, 1))
            for each in candidates:
                opened = by_servers
                if not opened:
                    with self._watching_data() as opened:
                        self._run(workers, "Probing for changed data files", [each])
                each.reason = f"it may have opened {min(opened)}" if opened else None

    def _watching_data(self) -> AbstractContextManager[set[str]]:
        """Watch the changed data files, which native code and other programs open unseen."""
        paths = () if self._changes.reaches_all else self._changes.data
        return watching((path, side.folder / path) for side in self._sides for path in paths)

    @contextlib.contextmanager
    def _workers(self, *, same_seed: bool) -> Iterator[Workers]:
        seed = new_hash_seed()
        options = WorkerOptions(
            self._sampler.counter.switched_off(),
            self._sampler.timeout,
            {"base": seed, "head": seed if same_seed else new_hash_seed()},
            probes={name: reader.options for name, reader in self._readers.items()},
            # Otherwise the counter measures it exactly.
            startup=self._plan.probe_only,
        )
        with ForkServers() as servers:
            yield Workers(servers, options, self._sampler.report)

    def _tasks(self, probed: Sequence[Probed], runs: int) -> list[SampleTask]:
        return [SampleTask(x.benchmark.info, side, runs) for x in probed for side in self._sides]

    def _run(self, workers: Workers, stage: str, probed: Sequence[Probed], runs: int = 1) -> None:
        if not probed:
            return
        tasks, by_name = self._tasks(probed, runs), {each.run.name: each for each in probed}
        self._sampler.progress.stage(stage, len(tasks) * runs)
        results = workers.run(self._read_probes, tasks)
        for task, (result, findings) in zip(tasks, results, strict=True):
            each, side = by_name[task.benchmark.name], task.side.name
            each.run = each.run.model_copy(update={side: getattr(each.run, side).joined(result)})
            each.findings += findings

    def _read_probes(
        self, task: SampleTask, results: Iterator[SampleResult]
    ) -> tuple[SideSamples, list[Finding]]:
        side, probes, repeats, findings = task.side, [], [], []
        costs = SideSamples()
        try:
            for result in results:
                trace, work = result["trace"], dict(result["work"])
                if self._plan.probe_only and trace["traced_steps"] is not None:
                    work["traced_steps"] = trace["traced_steps"]
                sites, threads = place_sites(side, result.get("sites", ())), result["threads"]
                probes.append(Probe(calls=trace["calls"], work=work, sites=sites, threads=threads))
                if again := result.get("repeats"):
                    compiles, sites = again["compiles"], place_sites(side, again["sites"])
                    repeats.append(Observed(work={"repeat_compiles": compiles}, sites=sites))
                if self._sampler.costs:
                    costs = costs.joined(read_costs(side, result["costs"]))
                findings.append(self._readers[side.name].read(trace, result["modules"]))
                self._modules[side].update(result["modules"].items())
                self._sampler.note_hooks(side, result)
        except WorkerError as error:
            return failed(side, error), findings
        return SideSamples(probes=probes, repeats=repeats).joined(costs), findings
