"""Adds causes to a row that already has its verdict."""

from drcompile.explain.phases import phases
from drcompile.explain.profile_diff import ChangedLines, diff_profiles
from drcompile.explain.ranking import causes
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Row


def with_causes(row: Row, benchmark: BenchmarkSamples, changed_lines: ChangedLines) -> Row:
    """Return the row with its causes and phases.

    Those need a profile of both sides. A regression that lacks one names the sides instead.
    """
    if diff := diff_profiles(row, benchmark, changed_lines):
        return row.model_copy(update={"causes": causes(diff), "phases": phases(diff)})
    if row.verdict != "regression" or row.change_percent is None:
        return row
    unprofiled = [side for side in ("base", "head") if getattr(benchmark, side).profile is None]
    return row.model_copy(update={"unprofiled": unprofiled})
