"""Adding causes to a row that has its verdict."""

from drcompile.explain.pairing import ChangedLines, pair_of
from drcompile.explain.phases import phases
from drcompile.explain.ranking import causes
from drcompile.formats.measurements import Run
from drcompile.formats.report import Row


def explained(row: Row, run: Run, changed_lines: ChangedLines) -> Row:
    """The row as it is, unless both sides have a profile."""
    pair = pair_of(row, run, changed_lines)
    if pair is None:
        return row
    return row.model_copy(update={"causes": causes(pair), "phases": phases(pair)})
