"""Whether a cost other than instructions clearly rose, or needs more runs to tell."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import get_args

from drcompile.config import CostLimits, Rules
from drcompile.judge.estimate import percent
from drcompile.judge.growth import may_grow
from drcompile.judge.probe_evidence import call_changes
from drcompile.models.costs import (
    EXACT_THRESHOLD,
    MEASURES,
    NOISY_THRESHOLD,
    Cost,
    CostAmounts,
    CostRise,
    Evidence,
)
from drcompile.models.measurements import BenchmarkSamples, SideSamples

# The pairs of runs that must all show a rise, from two processes or more on each side.
EXACT_PAIRS, NOISY_PAIRS = 2, 5
# Start-up moves by less than this share between processes.
_STARTUP_NOISE = 0.005
# A first call costs up to this many times a later one, apart from what is used for the first time.
_COLD_CALL = 1.25
# A measure is in step with the Python calls if it rose by at most this many times as much.
_IN_STEP = 2
_COMPILE_STATS = {"graph_breaks": "breaks", "recompiles": "compiles", "repeat_compiles": "compiles"}


def costs_in_doubt(run: BenchmarkSamples, rules: Rules) -> set[str]:
    """The measures that have risen so far, in too few runs to say so."""
    return {name for name in _rising(run, rules) if not _has_enough(run, name, rules)}


def cost_rises(run: BenchmarkSamples, rules: Rules) -> list[CostRise]:
    """The measures that clearly rose, in the order of `MEASURES`."""
    rises = []
    for name in _rising(run, rules):
        cost, amounts = MEASURES[name].cost, _amounts(run, name)
        if cost and _has_enough(run, name, rules):
            rises.append(
                CostRise(
                    **dict(amounts),
                    cost=cost,
                    measure=name,
                    steps=_steps(amounts, *limits(rules, name)),
                    evidence=run.evidence.get(name, []),
                    blocks=cost in rules.block_on,
                )
            )
    return rises


def more_work_as_evidence(run: BenchmarkSamples, name: str) -> list[Evidence]:
    """Put a rise down to the compile's extra work, if that accounts for it.

    Any larger compile allocates more, and the count's causes say why better than torch's lines do.
    """
    if MEASURES[name].cost not in ("memory", "gc") or not _in_step(run, name):
        return []
    amounts, calls = _amounts(run, name), percent(min(call_changes(run)))
    words = f"In step with the compile's work, which is {calls:.0f}% more Python calls"
    return [Evidence(name=words, base=amounts.base, head=amounts.head)]


def limits(rules: Rules, name: str) -> tuple[float, float]:
    """A measure's threshold as a fraction, and its floor."""
    measure = MEASURES[name]
    own = rules.costs.get(name, CostLimits())
    default = NOISY_THRESHOLD if measure.noisy else EXACT_THRESHOLD
    return (own.threshold or default) / 100, measure.floor if own.floor is None else own.floor


def reported_costs(run: BenchmarkSamples, rises: Sequence[CostRise]) -> dict[str, CostAmounts]:
    """Every cost and measure that both sides have, by name."""
    measured = {name: _amounts(run, name) for name in _measured(run) if not MEASURES[name].private}
    costs = dict(_compile_stats(run))
    for name in [*(rise.measure for rise in rises), *measured]:
        costs.setdefault(MEASURES[name].cost or name, measured[name])
    return costs | measured


def unchecked(run: BenchmarkSamples, rules: Rules) -> list[Cost]:
    """The costs in `block-on` that were to be measured or confirmed, in runs that failed."""
    checked = {*_COMPILE_STATS, *(MEASURES[name].cost for name in _measured(run))}
    checked -= {MEASURES[name].cost for name in costs_in_doubt(run, rules)}
    if "growth" in rules.block_on and not may_grow(run):
        checked.add("growth")
    checked |= {rise.cost for rise in cost_rises(run, rules)}
    return [cost for cost in get_args(Cost) if cost in rules.block_on and cost not in checked]


def moved_into(run: BenchmarkSamples, rises: Sequence[CostRise]) -> str | None:
    """Name the costs that rose in place of a count that fell."""
    if rises:
        return " and ".join(dict.fromkeys(f"`{rise.cost}`" for rise in rises))
    if "startup_once" not in _measured(run):
        return None
    once = _amounts(run, "startup_once")
    least = max(-_count_change(run) / 2, _STARTUP_NOISE * once.base)
    return "`startup`" if once.head - once.base > least else None


def _measured(run: BenchmarkSamples) -> list[str]:
    return [name for name in MEASURES if run.base.costs.get(name) and run.head.costs.get(name)]


def _has_enough(run: BenchmarkSamples, name: str, rules: Rules) -> bool:
    measure, pairs = MEASURES[name], min(len(run.base.costs[name]), len(run.head.costs[name]))
    if measure.noisy:
        return pairs >= NOISY_PAIRS
    # Another process would double the time of `--no-count`, for a warning that the calls support.
    only_warns = run.probe_only and measure.cost not in rules.block_on
    return pairs >= EXACT_PAIRS or (only_warns and _in_step(run, name))


def _in_step(run: BenchmarkSamples, name: str) -> bool:
    """Whether a compile makes enough more Python calls to account for a measure's rise."""
    amounts, calls = _amounts(run, name), min(call_changes(run), default=0)
    return 0 < amounts.head <= amounts.base * math.exp(_IN_STEP * calls)


def _rising(run: BenchmarkSamples, rules: Rules) -> list[str]:
    rising: list[str] = []
    for name in _measured(run):
        measure, (threshold, floor) = MEASURES[name], limits(rules, name)
        base, head = run.base.costs[name], run.head.costs[name]
        # A busy machine only ever adds to a clock, so each side's lowest is its own cost.
        before = min(base) if measure.noisy else max(base)
        rise = min(head) - before
        if name == "startup_instructions" and "startup_warm_up" in _measured(run):
            # The warm-up runs the benchmark, and the count already answers for that.
            warm_up = _amounts(run, "startup_warm_up")
            rise -= max(min(_COLD_CALL * _count_change(run), warm_up.head - warm_up.base), 0)
        pairs = list(zip(base, head, strict=False))
        in_every_pair = all(later > earlier for earlier, later in pairs)
        # A shared core can be fast for a minute, which may give one side alone its lowest readings.
        clear = sum(later > (1 + threshold) * earlier for earlier, later in pairs)
        consistent = in_every_pair and 2 * clear >= len(pairs)
        if measure.cost and consistent and rise > max(floor, threshold * before):
            rising.append(name)
    return [name for name in rising if not {*MEASURES[name].repeats} & {*rising}]


def _amounts(run: BenchmarkSamples, name: str) -> CostAmounts:
    measure = MEASURES[name]
    typical = min if measure.noisy else statistics.median_low
    base, head = (round(typical(side.costs[name]), 4) for side in (run.base, run.head))
    return CostAmounts(base=base, head=head, unit=measure.unit)


def _steps(amounts: CostAmounts, threshold: float, floor: float) -> float:
    """One step raises a measure by its threshold and its floor together."""
    offset = max(floor, threshold) / threshold
    ratio = (amounts.head + offset) / (amounts.base + offset)
    return round(math.log(ratio) / math.log1p(threshold), 2)


def _count_change(run: BenchmarkSamples) -> float:
    if not (run.base.samples and run.head.samples):
        return 0
    base, head = (statistics.fmean(s.count for s in side.samples) for side in (run.base, run.head))
    return head - base


def _compile_stats(run: BenchmarkSamples) -> Iterator[tuple[str, CostAmounts]]:
    def lowest(side: SideSamples, name: str) -> int | None:
        calls = (*(side.samples or side.probes), *side.repeats)
        return min((n for c in calls for kind, n in c.work.items() if kind == name), default=None)

    for name, unit in _COMPILE_STATS.items():
        base, head = lowest(run.base, name), lowest(run.head, name)
        if base is not None and head is not None:
            yield name, CostAmounts(base=base, head=head, unit=unit)
