"""Following up the costs that need the counter, start-up and growth, once a row has its verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from drcompile.config import Rules
from drcompile.judge.costs import costs_in_doubt
from drcompile.judge.growth import LARGER, confirm_growth, estimate_growth, may_grow, sizes_for
from drcompile.measure.cost_parts import risen, with_evidence
from drcompile.measure.environment.side import Side
from drcompile.measure.sampling.sampler import Round
from drcompile.measure.sampling.tasks import SampleTask
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.worker.costs.startup import WARM_UP
from drcompile.worker.protocol import Purpose

_STARTUP, _GROWTH = "startup_instructions", "growth"

Merge = Callable[[BenchmarkSamples, SideSamples, SideSamples], BenchmarkSamples]


def follow_up_costs(
    current: Round,
    sides: Sequence[Side],
    rows: Sequence[tuple[BenchmarkInfo, BenchmarkSamples]],
    rules: Mapping[str, Rules],
) -> list[BenchmarkSamples]:
    """Confirm and explain a rise in start-up, and look for growth. A failure changes no verdict."""
    runs = {info.name: run for info, run in rows}

    def take(
        stage: str, kind: Purpose, wanted: Callable[[BenchmarkSamples], bool], merge: Merge
    ) -> None:
        infos = [info for info, _ in rows if wanted(runs[info.name])]
        tasks = [_task(info, side, kind) for info in infos for side in sides]
        results = current.run(stage, tasks)
        for info, base, head in zip(infos, results[::2], results[1::2], strict=True):
            if not base.errors and not head.errors:
                runs[info.name] = merge(runs[info.name], base, head)

    def in_doubt(name: str) -> Callable[[BenchmarkSamples], bool]:
        return lambda run: name in costs_in_doubt(run, rules[run.name])

    def rose_in_warm_up(run: BenchmarkSamples) -> bool:
        places = (each.name for each in run.evidence.get(_STARTUP, ()))
        return _STARTUP in risen(run, rules[run.name]) and WARM_UP in places

    take("Confirming start-up", "startup", in_doubt(_STARTUP), BenchmarkSamples.with_costs)
    runs |= {name: with_evidence(run, rules[name]) for name, run in runs.items()}
    take("Profiling the warm-up", "explain_startup", rose_in_warm_up, _with_warm_up_profile)
    take("Counting at other sizes", "growth", may_grow, _with_growth)
    take("Confirming growth at a larger size", "count", in_doubt(_GROWTH), _with_larger_size)
    return [with_evidence(run, rules[name]) for name, run in runs.items()]


def _task(info: BenchmarkInfo, side: Side, kind: Purpose) -> SampleTask:
    if kind in ("growth", "count") and info.size:
        sizes = sizes_for(info.size) if kind == "growth" else [LARGER * info.size]
        return SampleTask(info, side, len(sizes), kind, sizes=sizes)
    return SampleTask(info, side, kind=kind)


def _with_warm_up_profile(
    run: BenchmarkSamples, base: SideSamples, head: SideSamples
) -> BenchmarkSamples:
    """Add the warm-up's functions, scaled to its count, since the profile hook inflates them."""

    def scaled(profiled: SideSamples, counted: SideSamples) -> SideSamples:
        parts = profiled.parts.get(_STARTUP, [])
        factor = counted.costs["startup_warm_up"][0] / max(sum(x.amount for x in parts), 1)
        return SideSamples(parts={_STARTUP: [replace(x, amount=factor * x.amount) for x in parts]})

    return run.with_parts(scaled(base, run.base), scaled(head, run.head))


def _with_growth(run: BenchmarkSamples, base: SideSamples, head: SideSamples) -> BenchmarkSamples:
    growth = estimate_growth(run, base.functions_by_size, head.functions_by_size)
    amounts = (SideSamples(costs={_GROWTH: [each]}) for each in (growth.base, growth.head))
    evidence = run.evidence | {_GROWTH: growth.evidence}
    return run.with_costs(*amounts).model_copy(update={"evidence": evidence})


def _with_larger_size(
    run: BenchmarkSamples, base: SideSamples, head: SideSamples
) -> BenchmarkSamples:
    at_base = run.base.costs[_GROWTH][0]
    at_head = at_base + confirm_growth(run, head.samples[0].count - base.samples[0].count)
    return run.with_costs(*(SideSamples(costs={_GROWTH: [each]}) for each in (at_base, at_head)))
