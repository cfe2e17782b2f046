"""Reading and writing CSV, including the forms in which spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from drcompile.errors import UserError
from drcompile.text import decode

MAX_BYTES = 4 * 2**20

_SEPARATORS = ";\t,"  # On a tie the comma loses, since it may be a decimal comma.
_COMMENT = r'"?# '
_SKIPPED = r"# |sep=.?$"  # A comment, or Excel's line that names the separator.
# Text that a spreadsheet would run as a formula, or that the reader would skip.
_NEEDS_APOSTROPHE = rf"'*(?:[=+\-@]|{_SKIPPED})"
_REFUSED = {
    r"[\x00-\x08\x0e-\x1f\u200b\ufeff]": (
        "this has binary data or an invisible character. Remove it, or save the file as UTF-8 CSV"
    ),
    r"(?m)^(<{7}|>{7}) ": "this is a merge conflict. Resolve it",
}


@dataclass(frozen=True)
class Line:
    """One row of a file, with its line number."""

    number: int
    cells: tuple[str, ...]
    """Stripped of spaces, and with no empty cells at the end."""


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not empty, and its comments by line number."""

    lines: list[Line]
    separator: str
    comments: Mapping[int, str]


def read_sheet(data: bytes, source: str) -> Sheet:
    """Split a file into rows and comments. `source` names the file in error messages."""
    if len(data) > MAX_BYTES:
        raise UserError(
            f"{source} is over the limit of {MAX_BYTES // 2**20} MiB. "
            "Check that it is the right file."
        )
    text = re.sub(r"\r+\n?", "\n", decode(data))
    for pattern, problem in _REFUSED.items():
        if match := re.search(pattern, text):
            number = text.count("\n", 0, match.start()) + 1
            raise UserError(f"{source}, line {number}: {problem}.")
    lines = {separator: _split(text, separator, source) for separator in _SEPARATORS}
    # The right separator gives every row its three columns.
    best = max(lines, key=lambda key: sum(len(line.cells[1:3]) for line in lines[key]))
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    comments = {number: line for number, line in numbered if re.match(_COMMENT, line)}
    return Sheet(lines[best], best, comments)


def _split(text: str, separator: str, source: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    lines, number = [], 1
    try:
        for row in reader:
            cells = [re.sub(f"^'(?={_NEEDS_APOSTROPHE})", "", cell.strip()) for cell in row]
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


def possible_numbers(cell: str, decimal_marks: str = ".,") -> set[Fraction]:
    """Return each number that the cell could mean: two for "1,500", and none for "n/a"."""
    text = re.sub(r"\s", " ", cell).strip().removeprefix("+")  # Excel has no-break spaces.
    numbers = set()
    for point in decimal_marks if len(text) < 40 else "":
        thousands = "[ _'’" + ("," if point == "." else ".") + "]"
        grouped = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{2,3}})*{thousands}\d{{3}}"
        plain = rf"(?:\d+(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d\d?)?"
        if re.fullmatch(rf"{plain}|{grouped}(?:[{point}]\d*)?", text, re.ASCII):
            numbers.add(Fraction(re.sub(thousands, "", text).replace(point, ".")))
    return numbers


def write_sheet(rows: Iterable[Sequence[str | int]]) -> str:
    """Format rows as CSV. Text like a formula gets an apostrophe, which is dropped on reading."""
    buffer = io.StringIO()
    for row in rows:
        cells = [f"'{cell}" if re.match(_NEEDS_APOSTROPHE, str(cell)) else cell for cell in row]
        # Quoted, or a reader that expects semicolons or tabs would split the text.
        has_separator = any(set(str(cell)) & set(_SEPARATORS) for cell in cells)
        csv.writer(
            buffer,
            lineterminator="\n",
            quoting=csv.QUOTE_NONNUMERIC if has_separator else csv.QUOTE_MINIMAL,
        ).writerow(cells)
    return buffer.getvalue()
