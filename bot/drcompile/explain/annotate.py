"""Adding causes to a row that has its verdict."""

from drcompile.explain.phases import phases
from drcompile.explain.profile_diff import ChangedLines, pair_of
from drcompile.explain.ranking import causes
from drcompile.models.measurements import Run
from drcompile.models.report import Row


def explained(row: Row, run: Run, changed_lines: ChangedLines) -> Row:
    """Causes take a profile of both sides, which every regression is due."""
    if pair := pair_of(row, run, changed_lines):
        return row.model_copy(update={"causes": causes(pair), "phases": phases(pair)})
    if row.verdict != "regression" or row.change_percent is None:
        return row
    lacking = [side for side in ("base", "head") if getattr(run, side).profile is None]
    return row.model_copy(update={"unprofiled": lacking})
