"""Adds causes to a row that already has its verdict."""

from collections.abc import Iterable

from drcompile.explain.phases import phases
from drcompile.explain.profile_diff import ProfileDiff, diff_profiles
from drcompile.explain.ranking import causes
from drcompile.explain.traced_causes import traced_causes
from drcompile.explain.traced_diff import diff_traced
from drcompile.models.measurements import BenchmarkSamples, Measurements
from drcompile.models.report import Cause, Row


def with_causes(row: Row, benchmark: BenchmarkSamples, shard: Measurements) -> Row:
    """Return the row with its causes and phases.

    Those need a profile of both sides. A regression that lacks one names the sides instead.
    """
    if diff := diff_profiles(row, benchmark, shard.changed_lines):
        found = causes(diff)
        # A slower compiler makes every line of the model slower, and none of them is at fault.
        if shard.same_compiler and (traced := diff_traced(row, benchmark, shard.changed_lines)):
            found = _choose(found, traced_causes(traced, row.work), diff)
        return row.model_copy(update={"causes": found, "phases": phases(diff)})
    if row.verdict != "regression" or row.change_percent is None:
        return row
    unprofiled = [side for side in ("base", "head") if getattr(benchmark, side).profile is None]
    return row.model_copy(update={"unprofiled": unprofiled})


def _choose(running: list[Cause], traced: list[Cause], diff: ProfileDiff) -> list[Cause]:
    """Choose between the causes in the code that ran and those in the source that was compiled."""

    def explain_most(some: Iterable[Cause]) -> bool:
        return sum(cause.instructions for cause in some) / (diff.total.change or 1) >= 0.5

    if explain_most(cause for cause in running if cause.changed or cause.caller_changed):
        return running
    if explain_most(cause for cause in traced if cause.changed):
        return traced
    project_is_torch = any(function.file.startswith("torch/") for function in diff.functions)
    return traced if not project_is_torch and explain_most(traced) else running
