"""Builds a record's fields from a report, and merges several records of the same commit."""

from collections.abc import Sequence
from dataclasses import replace

from drcompile.errors import UserError
from drcompile.models.history import MAX_TEXT, Platform, Record, RecordedCause, RecordedResult
from drcompile.models.measurements import BenchmarkSamples, Environment
from drcompile.models.report import Cause, Row
from drcompile.text import one_line, storable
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
    # If the edited benchmark fails, the old version still has counts, but no later record can build
    # on them.
    if row.change_percent is None or row.verdict == "flaky" or row.error:
        return RecordedResult(row.verdict, row.base_count, row.head_count, quarantined=quarantined)
    over_threshold = row.verdict in ("regression", "improvement") and (
        abs(row.change_percent) > row.threshold_percent
    )
    return RecordedResult(
        row.verdict,
        row.base_count,
        max(row.head_count or 1, 1),
        max(row.change_percent, -99.9999),
        row.interval,
        clear=over_threshold or bool(clear_change(benchmark)),
        more_work=bool(row.blocking_costs),
        quarantined=quarantined,
        cause=main_cause(row.causes[0]) if row.causes else None,
    )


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
    """Return the counts of `other`, with the gate's verdict from `own`."""
    return replace(other, verdict=own.verdict, more_work=own.more_work, quarantined=own.quarantined)


def bridged(own: RecordedResult, bridge: RecordedResult) -> RecordedResult:
    """Prefer the counts of `bridge`, a comparison with the last commit that had counts."""
    if bridge.change_percent is not None:
        return recounted(own, bridge)
    return bridge if bridge.verdict == "flaky" else own


def merged(old: Record | None, new: Record) -> Record:
    """Merge two records of the same commit.

    The old one is kept, unless it failed or the new one spans fewer commits.
    """
    if old is None:
        return new
    better = not new.error and (old.error or new.previous.position > old.previous.position)
    kept = new if better else old
    checks = old.checks | {
        name: check
        for name, check in new.checks.items()
        if not (earlier := old.checks.get(name))
        or earlier.base != check.base
        or earlier.verdict == "flaky"
    }
    # Only a run on GitHub knows the overrides, and either record may be the one from GitHub.
    overridden = {
        change.commit: change for change in (*new.changes, *old.changes) if change.override
    }
    changes = [overridden.get(change.commit, change) for change in kept.changes]
    return kept.model_copy(update={"at": old.at, "checks": checks, "changes": changes})


def combined(shards: Sequence[Record]) -> Record:
    """Combine the records of all shards into one."""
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
    return first.model_copy(update={"steps": steps, "checks": checks})
