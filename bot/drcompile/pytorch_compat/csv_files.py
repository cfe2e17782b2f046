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
from drcompile.pytorch_compat.csv_reader import Line, Sheet, read_sheet, readings, write_sheet

Key = tuple[str, str]
"""A benchmark's name and its metric."""

# In the order of the columns. A heading is given to the last that it fits: "metric name".
_HEADINGS = {
    "name": "name|benchmark|test",
    "metric": "metric",
    "count": "count|value|expected|result|actual|instructions",
    "margin": "margin|noise|tolerance|threshold",
}
_COLUMNS = tuple(_HEADINGS)


@dataclass(frozen=True)
class Expectation:
    count: int
    margin: Fraction
    above: tuple[str, ...] = field(default=(), compare=False)
    """The comment lines before it, which a refreshed file keeps."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Its further cells."""
    below: tuple[str, ...] = field(default=(), compare=False)
    """For the last row, the comment lines after it."""


def read_expected(data: bytes, source: str, counted: Container[Key] = ()) -> dict[Key, Expectation]:
    """A line whose key is in `counted` is a row, however much it looks like a header."""
    sheet = read_sheet(data, source)
    records = list(_records(sheet, source, _COLUMNS, counted))
    marks, rows = _decimal_marks(records), {}
    comments = deque(sheet.comments.items())
    for each in records:
        above = []
        while comments and comments[0][0] < each.line:
            above.append(comments.popleft()[1])
        below = tuple(text for _, text in comments) if each is records[-1] else ()
        numbers = _count(each, marks), _margin(each)
        rows[each.key] = Expectation(*numbers, tuple(above), each.notes, below)
    return rows


def read_results(data: bytes, source: str) -> dict[Key, int]:
    records = list(_records(read_sheet(data, source), source, _COLUMNS[:3], ()))
    marks = _decimal_marks(records)
    return {each.key: _count(each, marks) for each in records}


def write_expected(rows: Mapping[Key, Expectation]) -> str:
    """Three blank lines keep edits of neighbouring rows from conflicting in git."""
    return "\n\n\n".join(
        "".join(f"{comment}\n" for comment in row.above)
        + write_sheet([(*key, row.count, repr(float(row.margin)), *row.notes)])
        + "".join(f"{comment}\n" for comment in row.below)
        for key, row in rows.items()
    )


def write_results(rows: Mapping[Key, int]) -> str:
    return write_sheet((*key, count) for key, count in rows.items())


@dataclass(frozen=True)
class _Record:
    place: str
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
        place = f"{source}, line {line.number}"
        cells = [line.cells[at] if at < len(line.cells) else "" for at in order]
        if "" in cells:
            lacks = columns[cells.index("")]
            hint = " If this is the result file, name it second." if lacks == "margin" else ""
            raise UserError(f"{place} has no {lacks}. Write {','.join(columns)}.{hint}")
        if sheet.separator == "," and len(line.cells) > len(header.cells if header else ()):
            _refuse_cut_number(line, len(columns), place)
        key = cells[0], cells[1]
        if key in seen:
            raise UserError(f"{place}: {key} is on line {seen[key]} too. Keep one of the two.")
        seen[key] = line.number
        notes = tuple(cell for at, cell in enumerate(line.cells) if cell and at not in order)
        yield _Record(place, key, tuple(cells[2:]), line.number, notes)


def _split_header(lines: list[Line], counted: Container[Key]) -> tuple[Line | None, list[Line]]:
    """A header has only words, each once, and titles may stand above it."""
    for at, line in enumerate(lines):
        if len(line.cells) > 2:
            is_data = re.search(r"\d", "".join(line.cells[2:])) or readings(line.cells[0])
            named = [cell for cell in line.cells[:4] if cell]
            is_row = len(set(named)) < len(named) or line.cells[:2] in counted
            if not is_data and not is_row and not line.cells[1].endswith("instruction_count"):
                return line, lines[at + 1 :]
            titles = all(len(above.cells) == 1 and " " in above.cells[0] for above in lines[:at])
            return None, lines[at:] if titles else lines
    return None, lines


def _order(header: Line | None, width: int) -> list[int]:
    """Where each column is: by its heading if all are known, else where PyTorch has it."""
    places: dict[str, int] = {}
    for at, heading in enumerate(header.cells if header else ()):
        fits = [name for name, words in _HEADINGS.items() if re.search(words, heading, re.I)]
        if fits:
            places.setdefault(fits[-1], at)
    known = all(column in places for column in _COLUMNS[:width])
    return [places[column] for column in _COLUMNS[:width]] if known else list(range(width))


def _refuse_cut_number(line: Line, width: int, place: str) -> None:
    """Extra columns are ignored, so "3,862,000" or "0,1" would silently read as 3 or 0."""
    numbers = "\n".join(line.cells[2:])
    cut_count = re.match(r"(?m)\d{1,3}\n(\d{3}|\d+[eE]\+\d+)$", numbers)
    cut_margin = width == 4 and re.match(r"(?m).*\n\d+\n\d+ ?%?$", numbers)
    if cut_count or cut_margin:
        raise UserError(
            f"{place}: a number in {_shown(','.join(line.cells[2:]))} seems to be cut by its own "
            "commas. Write numbers like 3862000000 and 0.1."
        )


def _decimal_marks(records: Sequence[_Record]) -> str:
    """Those under which all of the file's numbers read, to settle a count such as "58.000"."""
    cells = [cell.rstrip("%％") for record in records for cell in record.numbers]
    return "".join(mark for mark in ".," if all(readings(cell, mark) for cell in cells)) or ".,"


def _count(record: _Record, marks: str) -> int:
    cell = record.numbers[0]
    whole = {int(each) for each in readings(cell) if each.denominator == 1}
    if len(whole) > 1:
        whole &= {int(each) for each in readings(cell, marks)}
    if len(whole) > 1:
        raise UserError(
            f"{record.place}: the count {_shown(cell)} could be {min(whole)} or {max(whole)}. "
            "Write one of those."
        )
    if not whole:
        raise UserError(
            f"{record.place}: the count {_shown(cell)} is not a whole number above 0. "
            "Write it like 3862000000."
        )
    if not 0 < min(whole) < 2**62:
        raise UserError(
            f"{record.place}: {_shown(cell)} is what a counter reads when it does not count. "
            "Count again with `drcompile run --csv FILE`."
        )
    return min(whole)


def _margin(record: _Record) -> Fraction:
    cell = record.numbers[1]
    number = cell.rstrip("%％")
    margin = min(readings(number), default=None)
    if margin is None:
        raise UserError(
            f"{record.place}: the margin {_shown(cell)} is not a fraction. Write 0.1 or 10%."
        )
    if number != cell:
        return margin / 100
    if margin >= 1:
        raise UserError(
            f"{record.place}: a margin is a fraction, so {cell} would allow "
            f"{float(margin * 100):g}%. Write {float(margin / 100):g} or {float(margin):g}%."
        )
    return margin


def _shown(cell: str) -> str:
    return repr(cell[:60])
