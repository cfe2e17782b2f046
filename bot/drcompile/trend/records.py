"""Pure: making a record's parts from a report, and one record from several of the same commit."""

from collections.abc import Sequence
from dataclasses import replace

from drcompile.errors import UserError
from drcompile.models.history import MAX_TEXT, Platform, Record, RecordedCause, RecordedResult
from drcompile.models.measurements import BenchmarkSamples, Environment
from drcompile.models.report import Cause, Row
from drcompile.text import one_line, storable
from drcompile.trend.small_changes import clear_change


def clipped(text: str, most: int = MAX_TEXT) -> str:
    return one_line(storable(text), most)


def platform_of(environment: Environment) -> Platform:
    torch = environment.packages.get("torch")
    return Platform(
        machine=clipped(environment.machine),
        counter=clipped(environment.counter),
        python=clipped(environment.python),
        torch=torch and clipped(torch),
    )


def result_of(row: Row, run: BenchmarkSamples, quarantined: bool) -> RecordedResult:
    # A benchmark that fails as the commit edits it has counts, but nothing can build on them.
    if row.change_percent is None or row.verdict == "flaky" or row.error:
        return RecordedResult(row.verdict, row.base_count, row.head_count, quarantined=quarantined)
    beyond = row.verdict in ("regression", "improvement") and (
        abs(row.change_percent) > row.threshold_percent
    )
    return RecordedResult(
        row.verdict,
        row.base_count,
        max(row.head_count or 1, 1),
        max(row.change_percent, -99.9999),
        row.interval,
        clear=beyond or bool(clear_change(run)),
        more_work=any(change.blocks for change in row.work),
        quarantined=quarantined,
        cause=main_cause(row.causes[0]) if row.causes else None,
    )


def main_cause(cause: Cause) -> RecordedCause:
    """A record has room for one place, and the commit's own line says more than what it calls."""
    function, file, line = cause.function, cause.file, cause.line
    if cause.caller and cause.caller_file and cause.caller_changed and not cause.changed:
        function, file, line = cause.caller, cause.caller_file, cause.caller_line
    return RecordedCause(
        function=clipped(function), file=clipped(file), line=line, instructions=cause.instructions
    )


def recounted(own: RecordedResult, other: RecordedResult) -> RecordedResult:
    """The gate's findings, with the counts of another comparison."""
    return replace(other, verdict=own.verdict, more_work=own.more_work, quarantined=own.quarantined)


def bridged(own: RecordedResult, bridge: RecordedResult) -> RecordedResult:
    """The counts from the last commit that had any, where they compare."""
    if bridge.change_percent is not None:
        return recounted(own, bridge)
    return bridge if bridge.verdict == "flaky" else own


def merged(old: Record | None, new: Record) -> Record:
    """The first record of a commit stands, unless it failed or the new one spans fewer commits."""
    if old is None:
        return new
    better = not new.error and (old.error or new.previous.position > old.previous.position)
    kept = new if better else old
    checks = old.checks | {
        name: check
        for name, check in new.checks.items()
        if not (had := old.checks.get(name)) or had.base != check.base or had.verdict == "flaky"
    }
    # Only a run on GitHub knows the overrides, and it may be either of the two.
    told = {change.commit: change for change in (*new.changes, *old.changes) if change.override}
    changes = [told.get(change.commit, change) for change in kept.changes]
    return kept.model_copy(update={"at": old.at, "checks": checks, "changes": changes})


def combined(shards: Sequence[Record]) -> Record:
    """One record from those of every shard."""
    first = next((each for each in shards if each.error), shards[0])
    if any(each.at.commit != first.at.commit for each in shards):
        raise UserError("The shards measured different commits. Re-run all jobs.")
    steps: dict[str, RecordedResult] = {}
    checks: dict[str, RecordedResult] = {}
    for each in shards:
        # Another run may have recorded a commit between two shards' fetches.
        base = None if each.previous == first.previous else each.previous.commit
        steps |= {name: replace(s, base=s.base or base) for name, s in each.steps.items()}
        checks |= each.checks
    return first.model_copy(update={"steps": steps, "checks": checks})
