"""Builds a record's fields from a report, and merges several records of the same commit."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from drcompile.config import Rules
from drcompile.errors import UserError
from drcompile.judge.costs import unchecked
from drcompile.models.history import (
    MAX_TEXT,
    Platform,
    Record,
    RecordedCause,
    RecordedCost,
    RecordedResult,
)
from drcompile.models.measurements import BenchmarkSamples, Environment
from drcompile.models.report import Cause, Row
from drcompile.text import one_line, storable
from drcompile.trend.measures import followed, is_measure, risen
from drcompile.trend.small_changes import clear_change


def clipped(text: str, most: int = MAX_TEXT) -> str:
    """Make text fit a history file: one line of valid Unicode, at most `most` characters long."""
    return one_line(storable(text), most)


def platform_of(environment: Environment) -> Platform:
    torch = environment.packages.get("torch")
    return Platform(
        machine=clipped(environment.machine),
        counter=clipped(environment.counter),
        python=clipped(environment.python),
        torch=torch and clipped(torch),
    )


def result_of(row: Row, benchmark: BenchmarkSamples, quarantined: bool) -> RecordedResult:
    """Convert a report's row to what the history stores of it."""
    if row.verdict == "unaffected":
        return RecordedResult(row.verdict, change_percent=0.0, quarantined=quarantined)
    verdict_only = RecordedResult(
        row.verdict,
        row.base_count,
        row.head_count,
        quarantined=quarantined,
        warnings=tuple(row.warnings),
        costs=costs_of(row),
    )
    # If the edited benchmark fails, the old version still has counts, but no later record can build
    # on them.
    if row.change_percent is None or row.verdict == "flaky" or row.error:
        return verdict_only
    over_threshold = row.verdict in ("regression", "improvement") and (
        abs(row.change_percent) > row.threshold_percent
    )
    return replace(
        verdict_only,
        head_count=max(row.head_count or 1, 1),
        change_percent=max(row.change_percent, -99.9999),
        interval=row.interval,
        clear=over_threshold or bool(clear_change(benchmark)),
        more_work=bool(row.blocking_costs),
        cause=main_cause(row.causes[0]) if row.causes else None,
    )


def costs_of(row: Row) -> dict[str, RecordedCost]:
    """Return a row's other costs by measure, without those that are 0 on both sides."""
    rose = risen(row)
    return {
        name: RecordedCost(amounts.base, amounts.head, amounts.unit, name in rose)
        for name, amounts in row.costs.items()
        if is_measure(name) and (amounts.base or amounts.head)
    }


def checked_costs(
    row: Row, benchmark: BenchmarkSamples, rules: Rules, moved: Collection[str]
) -> dict[str, RecordedCost]:
    """Return the measures of the costs in `block-on`, for a check against the anchor.

    A measure in `moved` is there even if it is 0 on both sides, unless it could not be measured.
    """
    if row.change_percent is None:
        return {}
    found, failed = costs_of(row), unchecked(benchmark, rules)
    return {
        name: found.get(name, RecordedCost(0, 0, measure.unit))
        for name, measure in followed().items()
        if measure.cost in rules.block_on and measure.cost not in failed
        if name in found or name in moved
    }


def main_cause(cause: Cause) -> RecordedCause:
    """Choose the one function that a record names.

    If the commit edits only the caller, that line is more useful than the function it calls.
    """
    function, file, line = cause.function, cause.file, cause.line
    if cause.caller and cause.caller_file and cause.caller_changed and not cause.changed:
        function, file, line = cause.caller, cause.caller_file, cause.caller_line
    return RecordedCause(
        function=clipped(function), file=clipped(file), line=line, instructions=cause.instructions
    )


def recounted(own: RecordedResult, other: RecordedResult) -> RecordedResult:
    """Return the counts of `other`, with the gate's verdict and the other costs from `own`."""
    return replace(
        other,
        verdict=own.verdict,
        more_work=own.more_work,
        quarantined=own.quarantined,
        warnings=own.warnings,
        costs=own.costs,
    )


def bridged(own: RecordedResult, bridge: RecordedResult) -> RecordedResult:
    """Prefer the counts and costs of `bridge`, which starts at the last commit that had counts."""
    if bridge.change_percent is not None:
        return replace(recounted(own, bridge), costs=bridge.costs)
    return replace(bridge, warnings=own.warnings) if bridge.verdict == "flaky" else own


def merged(old: Record | None, new: Record) -> Record:
    """Merge two records of the same commit.

    The old one is kept, unless it failed or the new one spans fewer commits.
    """
    if old is None:
        return new
    better = not new.error and (old.error or new.previous.position > old.previous.position)
    kept = new if better else old
    checks = old.checks | {
        name: _merged_check(old.checks.get(name), check) for name, check in new.checks.items()
    }
    # Only a run on GitHub knows overrides and reverts, and either record may be from GitHub.
    overridden = {
        change.commit: change
        for change in (*new.changes, *old.changes)
        if change.override or change.revert
    }
    changes = [overridden.get(change.commit, change) for change in kept.changes]
    return kept.model_copy(update={"at": old.at, "checks": checks, "changes": changes})


def _merged_check(old: RecordedResult | None, new: RecordedResult) -> RecordedResult:
    if old is None or old.base != new.base:
        return new
    # `block-on` may name more costs than it did for the earlier check.
    return replace(new if old.verdict == "flaky" else old, costs=new.costs | old.costs)


def with_unmeasured(record: Record, names: Collection[str]) -> Record:
    """Add the benchmarks of a quarantined environment that failed, so that they are not removed."""
    broken = RecordedResult("broken_trunk", quarantined=True)
    return record.model_copy(update={"steps": record.steps | dict.fromkeys(names, broken)})


def combined(shards: Sequence[Record]) -> Record:
    """Combine the records of all shards and environments into one."""
    first = next((shard for shard in shards if shard.error), shards[0])
    if any(shard.at.commit != first.at.commit for shard in shards):
        raise UserError("The shards measured different commits. Re-run all jobs.")
    steps: dict[str, RecordedResult] = {}
    checks: dict[str, RecordedResult] = {}
    for shard in shards:
        # Another run may have recorded a commit between two shards' fetches.
        base = None if shard.previous == first.previous else shard.previous.commit
        steps |= {
            name: replace(result, base=result.base or base) for name, result in shard.steps.items()
        }
        checks |= shard.checks
    platform = next(filter(None, (shard.platform for shard in (first, *shards))), None)
    return first.model_copy(update={"steps": steps, "checks": checks, "platform": platform})
