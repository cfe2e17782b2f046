"""One benchmark's verdict, and whether it needs more samples first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from drcompile.config import Rules
from drcompile.judge.compile_stats import compile_stat_changes, new_repeat_compiles, why_not_faster
from drcompile.judge.costs import cost_rises, moved_into, reported_costs, unchecked
from drcompile.judge.decision_rule import ROUNDS, MoreSamples, decide
from drcompile.judge.estimate import Estimate, estimate, percent, rounds_of
from drcompile.judge.noise_source import describe_noise
from drcompile.judge.probe_evidence import call_changes, describe_calls
from drcompile.models.costs import Cost, CostRise
from drcompile.models.measurements import BenchmarkSamples, SideSamples
from drcompile.models.report import BLOCKING, CompileStatChange, Row, Verdict

# A crash counts once a new process has repeated it.
TRIES = 2
_GATING: frozenset[Verdict] = BLOCKING | {"unchanged", "improvement", "unaffected"}


class UnfinishedError(Exception):
    """There are too few samples for a verdict."""


@dataclass(frozen=True)
class Assessment:
    """A benchmark's verdict, with the evidence for it."""

    verdict: Verdict
    note: str | None = None
    error: str | None = None
    observed: Estimate | None = None
    """The estimated change, if the benchmark ran on both sides."""
    stat_changes: tuple[CompileStatChange, ...] = ()
    rises: tuple[CostRise, ...] | None = None
    """None if the costs of the two sides were not compared."""
    gates: bool = False
    """Whether a slowdown in this benchmark could have blocked."""


def fails(side: SideSamples) -> bool:
    """Whether the benchmark crashed on this side often enough to count as broken."""
    return len(side.errors) >= TRIES


def pairs_wanted(run: BenchmarkSamples, rules: Rules, report_size: int) -> int:
    """How many pairs of samples to take next, from new processes. 0 once there is a verdict."""
    if run.skipped or run.unaffected or run.probe_only or fails(run.base) or fails(run.head):
        return 0
    rounds = rounds_of(run.base.samples, run.head.samples)
    decision = decide(rounds, rules.threshold, report_size, call_changes(run))
    if isinstance(decision, MoreSamples):
        return decision.pairs
    if decision == "regression":
        return 0
    rounds_taken = {sample.round for sample in (*run.base.samples, *run.head.samples)}
    changes = compile_stat_changes(run.base.samples, run.head.samples, rules.block_on)
    must_repeat = any(change.blocks for change in changes) or run.head.errors
    return ROUNDS[0] if must_repeat and len(rounds_taken) < TRIES else 0


def probe_in_doubt(run: BenchmarkSamples, rules: Rules) -> bool:
    """Whether the probes show a failure or a blocking rise, which a new process must repeat."""
    changes = compile_stat_changes(run.base.probes, run.head.probes, rules.block_on)
    return bool(run.base.errors or run.head.errors) or any(change.blocks for change in changes)


def assess(run: BenchmarkSamples, rules: Rules, report_size: int) -> Assessment:
    """Give a benchmark its verdict. Raises UnfinishedError if it needs more samples."""
    if pairs_wanted(run, rules, report_size):
        raise UnfinishedError
    if run.unaffected:
        result = Assessment("unaffected")
    elif run.probe_only:
        result = _from_probes(run, rules)
    elif run.skipped:
        result = Assessment("skipped", run.skipped)
    elif fails(run.base) or fails(run.head):
        result = _from_errors(run)
    else:
        result = _from_counts(run, rules, report_size)
    gates = result.verdict in _GATING
    broken = fails(run.head) and (fails(run.base) or result.verdict == "failure")
    if run.edited and fails(run.edited) and not broken:
        gates = True
        note = "This pull request's version of it fails."
        result = replace(result, verdict="failure", note=note, error=run.edited.errors[-1])
    elif run.deleted and result.verdict not in BLOCKING and not run.probe_only:
        result = replace(result, verdict="removed")
    if rules.unstable and result.verdict in BLOCKING:
        note = f"It is marked unstable. Otherwise its verdict would be {result.verdict}."
        result = replace(result, verdict="unstable", note=note)
    return replace(result, gates=gates and not rules.unstable)


def judge_row(run: BenchmarkSamples, rules: Rules, report_size: int) -> Row:
    """Make a benchmark's row of the report. Raises UnfinishedError if it needs more samples."""
    result = assess(run, rules, report_size)
    base_count, head_count = _geometric_mean(run.base), _geometric_mean(run.head)
    change_percent, interval, pairs, pairs_slower = None, None, 0, 0
    if observed := result.observed:
        change, margin, pairs = observed.change, observed.margin, observed.pairs
        # Derived from the change, so that the two counts in the report agree with it.
        head_count = round((base_count or 0) * math.exp(change))
        change_percent = rounded_percent(change)
        interval = rounded_percent(change - margin), rounded_percent(change + margin)
        pairs_slower = _pairs_slower(run)
    rises, compared = list(result.rises or ()), result.rises is not None and not run.skipped
    rose: set[str] = {change.kind for change in result.stat_changes if change.head > change.base}
    rose.update(rise.cost for rise in rises)
    notes = [result.note, _why_not_repeated(run, rules, result.verdict)]
    if compared and (missing := unchecked(run, rules)):
        names = ", ".join(f"`{cost}`" for cost in missing)
        notes.append(f"Not checked, since a run that measures them failed: {names}.")
    return Row(
        name=run.name,
        metric=run.metric,
        verdict=result.verdict,
        note=" ".join(filter(None, notes)) or None,
        error=result.error,
        gates=result.gates,
        work=list(result.stat_changes),
        warnings=[cost for cost in get_args(Cost) if cost in rose],
        costs=reported_costs(run, rises) if compared else {},
        rises=rises,
        threshold_percent=rules.threshold,
        base_count=base_count,
        head_count=head_count,
        change_percent=change_percent,
        interval=interval,
        pairs=pairs,
        pairs_slower=pairs_slower,
        base_samples=[sample.count for sample in run.base.samples],
        head_samples=[sample.count for sample in run.head.samples],
        base_guard_latency_us=run.base.guard_latency_us,
        head_guard_latency_us=run.head.guard_latency_us,
    )


def rounded_percent(log_change: float) -> float:
    """Convert a change in log units to percent, with as many digits as a report stores."""
    return round(percent(log_change), 4)


def _from_errors(run: BenchmarkSamples) -> Assessment:
    """Assess a benchmark that fails on one side or on both."""
    if not fails(run.head):
        if not run.head.samples:
            raise UnfinishedError
        if run.base.samples:
            return Assessment("flaky", "It sometimes fails on the merge base.", run.base.errors[-1])
        return Assessment("new" if run.added else "fixed")
    error = run.head.errors[-1]
    edit_works = run.edited is not None and not fails(run.edited)
    if run.added:
        return Assessment("failure", "This pull request adds it, and it fails.", error)
    if fails(run.base):
        return Assessment("fixed") if edit_works else Assessment("broken_trunk", error=error)
    if run.base.errors and run.head.samples:
        return Assessment("flaky", "It sometimes fails on both sides.", error)
    if edit_works or run.deleted:
        note = (
            f"This pull request {'deletes' if run.deleted else 'edits'} the benchmark, and the "
            "merge base's version fails on head, so the two sides cannot be compared."
        )
        return Assessment("changed", note, error)
    return Assessment("failure", error=error)


def _from_probes(run: BenchmarkSamples, rules: Rules) -> Assessment:
    """Assess a benchmark in a comparison that counts nothing."""
    if fails(run.head):
        result = _from_errors(run)
        if result.verdict in BLOCKING:
            return replace(result, verdict="failure")
        return Assessment("not_counted", "It fails on the merge base too.", result.error)
    if fails(run.base):
        return Assessment("not_counted", "It runs only on head.")
    changes = (
        *compile_stat_changes(run.base.probes, run.head.probes, rules.block_on),
        *new_repeat_compiles(run, rules.block_on),
    )
    rises = tuple(cost_rises(run, rules))
    if note := _why_blocked(changes, rises):
        return Assessment("regression", note, stat_changes=changes, rises=rises)
    return Assessment("not_counted", run.skipped, stat_changes=changes, rises=rises)


def _why_not_repeated(run: BenchmarkSamples, rules: Rules, verdict: Verdict) -> str | None:
    """Say so if the settings rely on calling a benchmark again, and that showed nothing."""
    compiles = any(each.work.get("graphs") for each in (*run.head.samples, *run.head.probes))
    checked = run.base.repeats and run.head.repeats
    compared = verdict != "unaffected" and not (fails(run.base) or fails(run.head))
    if "repeat_compiles" not in rules.block_on or checked or not (compiles and compared):
        return None
    return (
        "Repeat compiles were not checked: a later call fails or takes too long, or each call "
        "resets Dynamo, exports, or makes a new model or function."
    )


def _why_blocked(changes: Sequence[CompileStatChange], rises: Sequence[CostRise]) -> str | None:
    kinds = " and ".join(change.kind.replace("_", " ") for change in changes if change.blocks)
    costs = " and ".join(dict.fromkeys(f"`{rise.cost}`" for rise in rises if rise.blocks))
    what = [
        *([f"any rise in {kinds}"] if kinds else []),
        *([f"a rise in {costs}"] if costs else []),
    ]
    return f"The settings block {', and '.join(what)}." if what else None


def _from_counts(run: BenchmarkSamples, rules: Rules, report_size: int) -> Assessment:
    """Assess a benchmark that ran on both sides."""
    rounds = rounds_of(run.base.samples, run.head.samples)
    verdict = decide(rounds, rules.threshold, report_size, call_changes(run))
    if isinstance(verdict, MoreSamples):
        raise UnfinishedError
    observed = estimate(rounds)
    changes = compile_stat_changes(run.base.samples, run.head.samples, rules.block_on)
    changes += new_repeat_compiles(run, rules.block_on)
    rises, note = tuple(cost_rises(run, rules)), None
    if verdict != "regression" and (note := _why_blocked(changes, rises)):
        verdict = "regression"
    elif verdict == "flaky":
        note = describe_noise(run, observed)
    elif verdict == "regression" and observed.margin > observed.change / 2:
        note = f"Even head's best sample is over the threshold. {describe_noise(run, observed)}"
    elif verdict == "improvement" and (note := why_not_faster(changes)):
        verdict = "unchanged"
    elif verdict == "improvement" and (costs := moved_into(run, rises)):
        verdict, note = "unchanged", f"The count fell, but work may have moved into {costs}."
    elif verdict != "unchanged" and observed.pairs == 1:
        note = describe_calls(run)
    elif errors := run.head.errors or run.base.errors:
        last_line = errors[-1].strip().rpartition("\n")[2]
        note = f"One try failed, and a new process did not repeat it: {last_line}"
    return Assessment(verdict, note, observed=observed, stat_changes=tuple(changes), rises=rises)


def _pairs_slower(run: BenchmarkSamples) -> int:
    rounds = rounds_of(run.base.samples, run.head.samples)
    pairs = (pair for base, head in rounds for pair in zip(base, head, strict=False))
    return sum(head > base for base, head in pairs)


def _geometric_mean(side: SideSamples) -> int | None:
    logs = [math.log(sample.count) for sample in side.samples]
    return round(math.exp(sum(logs) / len(logs))) if logs else None
