"""`drcompile check`: compare a CSV file of counts with a file of expected counts."""

from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.output import STATUS, check_writable, print_out, write
from drcompile.errors import UserError
from drcompile.pytorch_compat import log_lines
from drcompile.pytorch_compat.check import check_results
from drcompile.pytorch_compat.csv_files import read_expected, read_results, write_expected
from drcompile.pytorch_compat.csv_reader import MAX_BYTES


def check(
    expected: Annotated[Path, typer.Argument(help="CSV of name,metric,count,margin.")],
    result: Annotated[Path, typer.Argument(help="CSV of name,metric,count, from `run --csv`.")],
    new_expected: Annotated[Path, typer.Argument(help="Where to write the refreshed counts.")],
) -> None:
    """Check counts against expected ones, as PyTorch's check_results.py does."""
    expected_data = _read(expected)
    results = read_results(_read(result), str(result))
    expectations = read_expected(expected_data, str(expected), results)
    check_writable(new_expected)
    if new_expected.is_file() and new_expected.samefile(result):
        raise UserError(f"Writing {new_expected} would destroy the results. Name another file.")
    checked = check_results(expectations, results)
    lines = log_lines.verdicts(checked)
    if not checked.missing:
        content = write_expected(checked.refreshed)
        write(new_expected, content)
        lines += log_lines.ending(checked, str(expected), str(new_expected), content)
    print_out("\n".join(lines))
    raise typer.Exit(STATUS["pass" if checked.passed else "blocked"])


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the name.") from None
