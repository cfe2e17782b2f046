"""Log lines in PyTorch's format. Its log classifier matches their first words, so keep those."""

import shlex
from collections.abc import Sequence

from drcompile.pytorch_compat.check import Check, CheckResult
from drcompile.text import one_line


def iterations(name: str, metric: str, counts: Sequence[int]) -> list[str]:
    """The lines that `run --verbose` prints for one benchmark."""
    words = metric.replace("_", " ")
    lines = (f"{words} for iteration {index} is {count}" for index, count in enumerate(counts))
    return [f"collecting {words} for {one_line(name)}", *lines]


def verdicts(check: Check) -> list[str]:
    """One line for each row that was checked, missing or not expected."""
    lines = [_verdict(row) for row in check.rows]
    if check.missing:
        lines.append(
            f"Missing entry for {check.missing} in result file. Measure it, or remove its row from "
            "the expected file if it is gone or skipped here. Later rows were not checked."
        )
    return lines + [
        f"MISSING REGRESSION TEST: benchmark {key} has no expected count. Add a row to gate it."
        for key in check.unexpected
    ]


def _verdict(row: CheckResult) -> str:
    percent, expected = float(row.change * 100), row.expected
    outcome, relation = {
        "REGRESSION": ("failed", f"is {percent:+.2f}% higher than"),
        "WIN": ("failed", f"is {percent:+.2f}% lower than"),
        "PASS": ("pass", f"{percent:+.2f}% is within"),
    }[row.verdict]
    return (
        f"{row.verdict}: benchmark {row.key} {outcome}, actual result {row.result} "
        f"{relation} expected {expected.count} ±{float(expected.margin * 100):.2f}%"
    )


def ending(check: Check, expected_path: str, new_path: str, content: str) -> list[str]:
    """The summary, with a command to paste that updates the expected file from a CI log."""
    end = "EOF"
    while end in content.splitlines():
        end += "_"
    return [
        "",
        f"The refreshed counts are in {new_path}. To adopt them:",
        "",
        f"cat > {shlex.quote(expected_path)} <<'{end}'\n{content}{end}",
        "",
        "All benchmarks passed"
        if check.passed
        else "Some benchmarks failed. If the change is intended, adopt the refreshed counts.",
    ]
