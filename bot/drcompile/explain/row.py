"""Adding causes to a row that has its verdict."""

from collections.abc import Mapping, Sequence

from drcompile.formats.measurements import Run
from drcompile.formats.report import Row


def explained(row: Row, run: Run, changed_lines: Mapping[str, Sequence[tuple[int, int]]]) -> Row:
    return row
