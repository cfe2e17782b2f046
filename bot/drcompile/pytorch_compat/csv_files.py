"""The two CSV files of PyTorch's pr_time_benchmarks.

expected   name,metric,count,margin
result     name,metric,count
"""

import re
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from drcompile.errors import UserError
from drcompile.pytorch_compat.csv_reader import (
    Line,
    Sheet,
    possible_numbers,
    read_sheet,
    write_sheet,
)

Key = tuple[str, str]
"""A benchmark's name and its metric."""

# The words that mark each column's heading. The last match wins, as in "metric name".
_HEADINGS = {
    "name": "name|benchmark|test",
    "metric": "metric",
    "count": "count|value|expected|result|actual|instructions",
    "margin": "margin|noise|tolerance|threshold",
}
_COLUMNS = tuple(_HEADINGS)


@dataclass(frozen=True)
class Expectation:
    """One row of the expected file, with the comments that a refreshed file keeps."""

    count: int
    margin: Fraction
    above: tuple[str, ...] = field(default=(), compare=False)
    """The comment lines before the row."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """The cells after the margin."""
    below: tuple[str, ...] = field(default=(), compare=False)
    """For the last row, the comment lines after it."""


def read_expected(data: bytes, source: str, counted: Container[Key] = ()) -> dict[Key, Expectation]:
    """Read an expected file. A first row whose key is in `counted` is never taken for a header."""
    sheet = read_sheet(data, source)
    rows = list(_rows(sheet, source, _COLUMNS, counted))
    marks, expectations = _decimal_marks(rows), {}
    comments = deque(sheet.comments.items())
    for row in rows:
        above = []
        while comments and comments[0][0] < row.line:
            above.append(comments.popleft()[1])
        below = tuple(text for _, text in comments) if row is rows[-1] else ()
        numbers = _count(row, marks), _margin(row)
        expectations[row.key] = Expectation(*numbers, tuple(above), row.notes, below)
    return expectations


def read_results(data: bytes, source: str) -> dict[Key, int]:
    """Read a result file."""
    rows = list(_rows(read_sheet(data, source), source, _COLUMNS[:3], ()))
    marks = _decimal_marks(rows)
    return {row.key: _count(row, marks) for row in rows}


def write_expected(rows: Mapping[Key, Expectation]) -> str:
    """Format an expected file. Blank lines keep edits of adjacent rows from conflicting in git."""
    return "\n\n\n".join(
        "".join(f"{comment}\n" for comment in row.above)
        + write_sheet([(*key, row.count, repr(float(row.margin)), *row.notes)])
        + "".join(f"{comment}\n" for comment in row.below)
        for key, row in rows.items()
    )


def write_results(rows: Mapping[Key, int]) -> str:
    """Format a result file."""
    return write_sheet((*key, count) for key, count in rows.items())


@dataclass(frozen=True)
class _Row:
    """A row that has all its columns, with the numbers still as text."""

    location: str
    key: Key
    numbers: tuple[str, ...]
    line: int
    notes: tuple[str, ...]


def _rows(
    sheet: Sheet, source: str, columns: Sequence[str], counted: Container[Key]
) -> Iterator[_Row]:
    lines, width, header_width = sheet.lines, len(columns), 0
    if lines and _is_header(lines[0], counted):
        _check_column_order(lines[0], columns, source)
        header_width, lines = len(lines[0].cells), lines[1:]
    if not lines:
        raise UserError(f"{source} has no rows. Each line should be {','.join(columns)}.")
    seen: dict[Key, int] = {}
    for line in lines:
        location = f"{source}, line {line.number}"
        cells = (*line.cells, *[""] * width)[:width]
        if "" in cells:
            missing = columns[cells.index("")]
            hint = " If this is the result file, name it second." if missing == "margin" else ""
            raise UserError(f"{location} has no {missing}. Write {','.join(columns)}.{hint}")
        if sheet.separator == "," and len(line.cells) > header_width:
            _refuse_split_number(line, width, location)
        key = cells[0], cells[1]
        if key in seen:
            raise UserError(f"{location}: {key} is on line {seen[key]} too. Keep one of the two.")
        seen[key] = line.number
        yield _Row(location, key, cells[2:], line.number, tuple(filter(None, line.cells[width:])))


def _is_header(line: Line, counted: Container[Key]) -> bool:
    """Whether the first row is a header. Taking a benchmark for one would leave it unchecked."""
    cells = line.cells
    if len(cells) < 3 or re.search(r"\d", "".join(cells[2:])) or possible_numbers(cells[0]):
        return False
    words = [cell for cell in cells[:4] if cell]
    is_benchmark = cells[:2] in counted or cells[1].endswith("instruction_count")
    return len(set(words)) == len(words) and not is_benchmark


def _check_column_order(header: Line, columns: Sequence[str], source: str) -> None:
    """Refuse a header that names every column, but in another order than PyTorch's."""
    positions: dict[str, int] = {}
    for index, heading in enumerate(header.cells):
        if names := [name for name, words in _HEADINGS.items() if re.search(words, heading, re.I)]:
            positions.setdefault(names[-1], index)
    order = [positions.get(column) for column in columns]
    if None not in order and order != list(range(len(columns))):
        raise UserError(
            f"{source}, line {header.number}: the columns are in another order. "
            f"Start each line with {','.join(columns)}."
        )


def _refuse_split_number(line: Line, width: int, location: str) -> None:
    """Extra columns are ignored, so "3,862,000" or "0,1" would silently read as 3 or 0."""
    numbers = "\n".join(line.cells[2:])
    split_count = re.match(r"(?m)\d{1,3}\n(\d{3}|\d+[eE]\+\d+)$", numbers)
    split_margin = width == 4 and re.match(r"(?m).*\n\d+\n\d+ ?%?$", numbers)
    if split_count or split_margin:
        raise UserError(
            f"{location}: a number in {_quote(','.join(line.cells[2:]))} seems to be split by its "
            "own commas. Write numbers like 3862000000 and 0.1."
        )


def _decimal_marks(rows: Sequence[_Row]) -> str:
    """The decimal marks that fit every number in the file. They decide a count like "58.000"."""
    cells = [cell.rstrip("%") for row in rows for cell in row.numbers]
    marks = [mark for mark in ".," if all(possible_numbers(cell, mark) for cell in cells)]
    return "".join(marks) or ".,"


def _count(row: _Row, marks: str) -> int:
    cell = row.numbers[0]
    counts = {int(number) for number in possible_numbers(cell) if number.denominator == 1}
    if len(counts) > 1:
        counts &= {int(number) for number in possible_numbers(cell, marks)}
    if len(counts) > 1:
        raise UserError(
            f"{row.location}: the count {_quote(cell)} could be {min(counts)} or {max(counts)}. "
            "Write one of those."
        )
    if not counts:
        raise UserError(
            f"{row.location}: the count {_quote(cell)} is not a whole number above 0. "
            "Write it like 3862000000."
        )
    if not 0 < min(counts) < 2**62:
        raise UserError(
            f"{row.location}: {_quote(cell)} is what a counter gives when it is not working. "
            "Count again with `drcompile run --csv FILE`."
        )
    return min(counts)


def _margin(row: _Row) -> Fraction:
    cell = row.numbers[1]
    margin = min(possible_numbers(cell.rstrip("%")), default=None)
    if margin is None:
        raise UserError(
            f"{row.location}: the margin {_quote(cell)} is not a fraction. Write 0.1 or 10%."
        )
    if cell.endswith("%"):
        return margin / 100
    if margin >= 1:
        raise UserError(
            f"{row.location}: a margin is a fraction, so {cell} would allow "
            f"{float(margin * 100):g}%. Write {float(margin / 100):g} or {float(margin):g}%."
        )
    return margin


def _quote(cell: str) -> str:
    return repr(cell[:60])
