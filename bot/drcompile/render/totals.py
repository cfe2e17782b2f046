"""The few numbers that a report's headline is written from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from drcompile.models.report import Report, Row, Verdict


@dataclass(frozen=True)
class Totals:
    """How many benchmarks got each verdict, and how much of the change was checked."""

    tally: Mapping[Verdict, int] = field(default_factory=dict)
    """The number of benchmarks with each verdict."""
    checked: int = 0
    """The number of benchmarks in which a slowdown would have blocked."""
    unmeasured: int = 0
    """The number of changed files whose effect is not in any count."""
    same_commit: bool = False
    """The two sides have the same code and the same packages."""
    warnings: int = 0
    """The number of costs that rose and do not block, over all benchmarks."""

    @property
    def rows(self) -> int:
        return sum(self.tally.values())


def totals_of(report: Report) -> Totals:
    differ = report.base != report.head or report.dirty or report.packages
    return Totals(
        Counter(row.verdict for row in report.rows),
        checked=sum(row.gates for row in report.rows),
        unmeasured=len({file.path for file in report.unmeasured}),
        same_commit=report.head is not None and not differ,
        warnings=sum(len(warnings_of(row)) for row in report.rows),
    )


def warnings_of(row: Row) -> list[str]:
    """The costs that rose in a benchmark, except those that block it."""
    return [cost for cost in row.warnings if cost not in row.blocking_costs]
