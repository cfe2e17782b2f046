"""Log lines in the shape of PyTorch's, whose log classifier and readers key on their starts."""

import shlex
from collections.abc import Sequence

from drcompile.pytorch_compat.check import Check, CheckResult
from drcompile.text import one_line


def iterations(name: str, metric: str, counts: Sequence[int]) -> list[str]:
    words = metric.replace("_", " ")
    lines = (f"{words} for iteration {index} is {count}" for index, count in enumerate(counts))
    return [f"collecting {words} for {one_line(name)}", *lines]


def verdicts(check: Check) -> list[str]:
    lines = [_verdict(finding) for finding in check.findings]
    if check.missing:
        lines.append(
            f"Missing entry for {check.missing} in result file. Count it, or take its row out of "
            "the expected file if it is gone or skipped here. Later rows were not checked."
        )
    return lines + [
        f"MISSING REGRESSION TEST: benchmark {key} has no expected count. Add a row to gate it."
        for key in check.unexpected
    ]


def _verdict(finding: CheckResult) -> str:
    percent, expected = float(finding.change * 100), finding.expected
    outcome, relation = {
        "REGRESSION": ("failed", f"is {percent:+.2f}% higher than"),
        "WIN": ("failed", f"is {percent:+.2f}% lower than"),
        "PASS": ("pass", f"{percent:+.2f}% is within"),
    }[finding.verdict]
    return (
        f"{finding.verdict}: benchmark {finding.key} {outcome}, actual result {finding.result} "
        f"{relation} expected {expected.count} ±{float(expected.margin * 100):.2f}%"
    )


def ending(check: Check, expected_path: str, new_path: str, content: str) -> list[str]:
    """With a command to paste, for someone who has only a CI job's log."""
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
