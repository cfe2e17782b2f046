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
    """The comment lines before it, which a refreshed file keeps."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Its further cells."""
    below: tuple[str, ...] = field(default=(), compare=False)
    """For the last row, the comment lines after it."""


def read_expected(data: bytes, source: str, counted: Container[Key] = ()) -> dict[Key, Expectation]:
    """Read an expected file. A line whose key is in `counted` is never taken for a header."""
    sheet = read_sheet(data, source)
    records = list(_records(sheet, source, _COLUMNS, counted))
    marks, rows = _decimal_marks(records), {}
    comments = deque(sheet.comments.items())
    for record in records:
        above = []
        while comments and comments[0][0] < record.line:
            above.append(comments.popleft()[1])
        below = tuple(text for _, text in comments) if record is records[-1] else ()
        numbers = _count(record, marks), _margin(record)
        rows[record.key] = Expectation(*numbers, tuple(above), record.notes, below)
    return rows


def read_results(data: bytes, source: str) -> dict[Key, int]:
    """Read a result file."""
    records = list(_records(read_sheet(data, source), source, _COLUMNS[:3], ()))
    marks = _decimal_marks(records)
    return {record.key: _count(record, marks) for record in records}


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
class _Record:
    location: str
    key: Key
    numbers: tuple[str, ...]
    line: int
    notes: tuple[str, ...]


def _records(
    sheet: Sheet, source: str, columns: Sequence[str], counted: Container[Key]
) -> Iterator[_Record]:
    header, lines = _split_header(sheet.lines, counted)
    order = _order(header, len(columns))
    if not lines:
        raise UserError(f"{source} has no rows. Each line should be {','.join(columns)}.")
    seen: dict[Key, int] = {}
    for line in lines:
        if header and line.cells == header.cells:  # Two files were joined.
            continue
        location = f"{source}, line {line.number}"
        cells = [line.cells[index] if index < len(line.cells) else "" for index in order]
        if "" in cells:
            missing = columns[cells.index("")]
            hint = " If this is the result file, name it second." if missing == "margin" else ""
            raise UserError(f"{location} has no {missing}. Write {','.join(columns)}.{hint}")
        if sheet.separator == "," and len(line.cells) > len(header.cells if header else ()):
            _refuse_split_number(line, len(columns), location)
        key = cells[0], cells[1]
        if key in seen:
            raise UserError(f"{location}: {key} is on line {seen[key]} too. Keep one of the two.")
        seen[key] = line.number
        notes = tuple(cell for index, cell in enumerate(line.cells) if cell and index not in order)
        yield _Record(location, key, tuple(cells[2:]), line.number, notes)


def _split_header(lines: list[Line], counted: Container[Key]) -> tuple[Line | None, list[Line]]:
    """Split off the header and any titles above it. A header has only words, each once."""
    for index, line in enumerate(lines):
        if len(line.cells) > 2:
            is_data = re.search(r"\d", "".join(line.cells[2:])) or possible_numbers(line.cells[0])
            named = [cell for cell in line.cells[:4] if cell]
            is_row = len(set(named)) < len(named) or line.cells[:2] in counted
            if not is_data and not is_row and not line.cells[1].endswith("instruction_count"):
                return line, lines[index + 1 :]
            titles = all(len(above.cells) == 1 and " " in above.cells[0] for above in lines[:index])
            return None, lines[index:] if titles else lines
    return None, lines


def _order(header: Line | None, width: int) -> list[int]:
    """Where each column is: by its heading if all are known, else where PyTorch has it."""
    positions: dict[str, int] = {}
    for index, heading in enumerate(header.cells if header else ()):
        fits = [name for name, words in _HEADINGS.items() if re.search(words, heading, re.I)]
        if fits:
            positions.setdefault(fits[-1], index)
    known = all(column in positions for column in _COLUMNS[:width])
    return [positions[column] for column in _COLUMNS[:width]] if known else list(range(width))


def _refuse_split_number(line: Line, width: int, location: str) -> None:
    """Extra columns are ignored, so "3,862,000" or "0,1" would silently read as 3 or 0."""
    numbers = "\n".join(line.cells[2:])
    cut_count = re.match(r"(?m)\d{1,3}\n(\d{3}|\d+[eE]\+\d+)$", numbers)
    cut_margin = width == 4 and re.match(r"(?m).*\n\d+\n\d+ ?%?$", numbers)
    if cut_count or cut_margin:
        raise UserError(
            f"{location}: a number in {_quote(','.join(line.cells[2:]))} seems to be split by "
            "its own commas. Write numbers like 3862000000 and 0.1."
        )


def _decimal_marks(records: Sequence[_Record]) -> str:
    """The decimal marks that fit every number in the file. They decide a count like "58.000"."""
    cells = [cell.rstrip("%％") for record in records for cell in record.numbers]
    return (
        "".join(mark for mark in ".," if all(possible_numbers(cell, mark) for cell in cells))
        or ".,"
    )


def _count(record: _Record, marks: str) -> int:
    cell = record.numbers[0]
    whole = {int(number) for number in possible_numbers(cell) if number.denominator == 1}
    if len(whole) > 1:
        whole &= {int(number) for number in possible_numbers(cell, marks)}
    if len(whole) > 1:
        raise UserError(
            f"{record.location}: the count {_quote(cell)} could be {min(whole)} or {max(whole)}. "
            "Write one of those."
        )
    if not whole:
        raise UserError(
            f"{record.location}: the count {_quote(cell)} is not a whole number above 0. "
            "Write it like 3862000000."
        )
    if not 0 < min(whole) < 2**62:
        raise UserError(
            f"{record.location}: {_quote(cell)} is what a counter gives when it is not working. "
            "Count again with `drcompile run --csv FILE`."
        )
    return min(whole)


def _margin(record: _Record) -> Fraction:
    cell = record.numbers[1]
    number = cell.rstrip("%％")
    margin = min(possible_numbers(number), default=None)
    if margin is None:
        raise UserError(
            f"{record.location}: the margin {_quote(cell)} is not a fraction. Write 0.1 or 10%."
        )
    if number != cell:
        return margin / 100
    if margin >= 1:
        raise UserError(
            f"{record.location}: a margin is a fraction, so {cell} would allow "
            f"{float(margin * 100):g}%. Write {float(margin / 100):g} or {float(margin):g}%."
        )
    return margin


def _quote(cell: str) -> str:
    return repr(cell[:60])
