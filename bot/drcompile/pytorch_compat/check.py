"""PyTorch's rule: each result against a count that is checked in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from drcompile.pytorch_compat.csv_files import Expectation, Key


@dataclass(frozen=True)
class CheckResult:
    key: Key
    expected: Expectation
    result: int

    @property
    def change(self) -> Fraction:
        """Exact, so that a result on the very bound passes."""
        return Fraction(self.result - self.expected.count, self.expected.count)

    @property
    def verdict(self) -> Literal["REGRESSION", "WIN", "PASS"]:
        if abs(self.change) <= self.expected.margin:
            return "PASS"
        return "REGRESSION" if self.change > 0 else "WIN"

    @property
    def refreshed(self) -> Expectation:
        """Noise leaves a row alone, and a real move keeps four digits."""
        if abs(self.change) <= self.expected.margin / 5:
            return self.expected
        digits = str(self.result)
        return replace(self.expected, count=int(digits[:4].ljust(len(digits), "0")))


@dataclass(frozen=True)
class Check:
    findings: list[CheckResult]
    missing: Key | None = None
    """The first expected row with no result. The check stops there."""
    unexpected: tuple[Key, ...] = ()

    @property
    def passed(self) -> bool:
        """A win fails too: until the file records it, it could be lost again unseen."""
        return self.missing is None and all(each.verdict == "PASS" for each in self.findings)

    @property
    def refreshed(self) -> dict[Key, Expectation]:
        return {each.key: each.refreshed for each in self.findings}


def check_results(expected: Mapping[Key, Expectation], results: Mapping[Key, int]) -> Check:
    findings: list[CheckResult] = []
    for key, expectation in expected.items():
        if key not in results:
            return Check(findings, missing=key)
        findings.append(CheckResult(key, expectation, results[key]))
    return Check(findings, unexpected=tuple(key for key in results if key not in expected))
