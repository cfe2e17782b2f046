"""Adding causes to a row that has its verdict."""

from drcompile.explain.phases import phases
from drcompile.explain.profile_diff import ChangedLines, diff_profiles
from drcompile.explain.ranking import causes
from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Row


def with_causes(row: Row, run: BenchmarkSamples, changed_lines: ChangedLines) -> Row:
    """Causes take a profile of both sides, which every regression is due."""
    if pair := diff_profiles(row, run, changed_lines):
        return row.model_copy(update={"causes": causes(pair), "phases": phases(pair)})
    if row.verdict != "regression" or row.change_percent is None:
        return row
    lacking = [side for side in ("base", "head") if getattr(run, side).profile is None]
    return row.model_copy(update={"unprofiled": lacking})
