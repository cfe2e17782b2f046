"""PyTorch's rule for checking each result against an expected count."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from drcompile.pytorch_compat.csv_files import Expectation, Key


@dataclass(frozen=True)
class CheckResult:
    """One benchmark's result, with what was expected of it."""

    key: Key
    expected: Expectation
    result: int

    @property
    def change(self) -> Fraction:
        """The relative change. It is exact, so that a result right on the margin passes."""
        return Fraction(self.result - self.expected.count, self.expected.count)

    @property
    def verdict(self) -> Literal["REGRESSION", "WIN", "PASS"]:
        if abs(self.change) <= self.expected.margin:
            return "PASS"
        return "REGRESSION" if self.change > 0 else "WIN"

    @property
    def refreshed(self) -> Expectation:
        """The new expected row: the result cut to four digits, unless the change is only noise."""
        if abs(self.change) <= self.expected.margin / 5:
            return self.expected
        digits = str(self.result)
        return replace(self.expected, count=int(digits[:4].ljust(len(digits), "0")))


@dataclass(frozen=True)
class Check:
    """The outcome of checking a whole result file."""

    rows: list[CheckResult]
    missing: Key | None = None
    """The first expected row with no result. The check stops there."""
    unexpected: tuple[Key, ...] = ()
    """The results that have no expected row."""

    @property
    def passed(self) -> bool:
        """Whether every row is within its margin. A win fails too, so that it gets recorded."""
        return self.missing is None and all(row.verdict == "PASS" for row in self.rows)

    @property
    def refreshed(self) -> dict[Key, Expectation]:
        return {row.key: row.refreshed for row in self.rows}


def check_results(expected: Mapping[Key, Expectation], results: Mapping[Key, int]) -> Check:
    """Check each expected row in order, and stop at the first that has no result."""
    rows: list[CheckResult] = []
    for key, expectation in expected.items():
        if key not in results:
            return Check(rows, missing=key)
        rows.append(CheckResult(key, expectation, results[key]))
    return Check(rows, unexpected=tuple(key for key in results if key not in expected))
