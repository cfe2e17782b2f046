"""Reading and writing CSV, including the forms in which people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from drcompile.errors import UserError
from drcompile.text import decode

MAX_BYTES = 4 * 2**20

_SEPARATORS = ",;\t|"
_COMMENT = r'"?# '
_SKIPPED = r"# |sep=.?$|```\w*$"
# What a spreadsheet would run as a formula, or we would skip.
_NEEDS_APOSTROPHE = rf"'*(?:[=+\-@]|{_SKIPPED})"


@dataclass(frozen=True)
class Line:
    """One row of a file, with its line number."""

    number: int
    cells: tuple[str, ...]
    """Stripped, and with no empty ones at the end."""


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty, and its comments."""

    lines: list[Line]
    separator: str
    comments: Mapping[int, str] = field(default_factory=dict)
    """By line number."""


def read_sheet(data: bytes, source: str) -> Sheet:
    """Split a file into rows and comments, leaving out Markdown fences and empty columns."""
    if len(data) > MAX_BYTES:
        raise UserError(
            f"{source} is over the limit of {MAX_BYTES // 2**20} MiB. "
            "Check that it is the right file."
        )
    text = _clean_text(data, source)
    if marker := re.search(r"(?m)^(<{7}|>{7}) ", text):
        number = text.count("\n", 0, marker.start()) + 1
        raise UserError(f"{source}, line {number}: this is a merge conflict. Resolve it.")
    # The right separator is on every line, and decimal commas are only on some.
    sheets = [
        Sheet(_split(text, separator, source), separator)
        for separator in _SEPARATORS
        if separator in text
    ]
    sheet = max(sheets or [Sheet(_split(text, ",", source), ",")], key=_fit)
    table = list(filter(_is_wide, sheet.lines)) or sheet.lines
    used = {index for line in table for index, cell in enumerate(line.cells) if cell}
    lines = [
        Line(
            line.number,
            tuple(cell for index, cell in enumerate(line.cells) if index in used or cell),
        )
        for line in sheet.lines
    ]
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    return Sheet(lines, sheet.separator, {n: t for n, t in numbered if re.match(_COMMENT, t)})


def _clean_text(data: bytes, source: str) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{source} is a workbook or an archive. Save it as CSV.")
    # Joining two saved files leaves a byte order mark in the middle.
    text = re.sub("[\ufeff\u200b]", "", re.sub(r"\r+\n?", "\n", decode(data))).rstrip("\x1a\0")
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)  # Copied from a job's log.
    if re.search(r"[\x00-\x08\x0e-\x1f]", text):
        raise UserError(f"{source} is not a text file. Save it as CSV in UTF-8.")
    return text


def _split(text: str, separator: str, source: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    lines, number = [], 1
    try:
        for row in reader:
            cells = [_as_typed(cell.strip()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not re.match(_SKIPPED, row[0].strip()):
                lines.append(Line(number, tuple(cells)))
            number = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{source}, line {number}: a field is too long. Close its quotation mark."
        ) from None
    return lines


def _as_typed(cell: str) -> str:
    return cell[1:] if re.match(f"'{_NEEDS_APOSTROPHE}", cell) else cell


def _is_wide(line: Line) -> bool:
    return sum(map(bool, line.cells)) > 1


def _fit(sheet: Sheet) -> tuple[int, int, bool]:
    full = sum(len(line.cells) > 2 for line in sheet.lines)
    return full, sum(map(_is_wide, sheet.lines)), sheet.separator != ","


def possible_numbers(cell: str, decimal_marks: str = ".,") -> set[Fraction]:
    """Each number that the cell could mean: "1,500" has two, and "n/a" none."""
    text = unicodedata.normalize("NFKC", cell).lstrip("'").removeprefix("+").strip()
    found = set()
    for point in decimal_marks if len(text) < 40 else "":
        groupers = "[ _'’" + ("," if point == "." else ".") + "]"
        grouped = rf"[1-9]\d{{0,2}}(?:{groupers}\d{{2,3}})*{groupers}\d{{3}}"
        plain = rf"(?:\d+(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d\d?)?"
        if re.fullmatch(rf"{plain}|{grouped}(?:[{point}]\d*)?", text, re.ASCII):
            found.add(Fraction(re.sub(groupers, "", text).replace(point, ".")))
    return found


def write_sheet(rows: Iterable[Sequence[str | int]]) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula. Reading drops it."""
    buffer = io.StringIO()
    for row in rows:
        cells = [f"'{cell}" if re.match(_NEEDS_APOSTROPHE, str(cell)) else cell for cell in row]
        # Text with another separator in it would be cut by a reader that expects that one.
        risky = any(set(str(cell)) & set(_SEPARATORS) for cell in cells)
        csv.writer(
            buffer,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if risky else csv.QUOTE_MINIMAL,
        ).writerow(cells)
    return buffer.getvalue()
