"""Pure: the slowdowns in libraries of docs/internals/validation.md, with the targets missed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from drcompile.config import Settings
from drcompile.explain.traced_causes import traced_causes
from drcompile.explain.traced_diff import diff_traced
from drcompile.judge.report import judge
from drcompile.models.measurements import Measurements
from drcompile.models.report import Row
from drcompile.render.markdown.causes import share_of
from drcompile.render.markdown.syntax import code, table
from drcompile.render.numbers import NOTHING
from tools.calibration.blame import LEAST_CASES, TOLERANCE
from tools.calibration.cases.libraries import HELD_OUT, TUNING, LibrarySlowdown

RIGHT_FUNCTION, RIGHT_LINE, NEAR = 11 / 12, 10 / 12, 3


@dataclass(frozen=True)
class _Result:
    planted: LibrarySlowdown
    row: Row
    distance: int | None
    """How many lines the first cause is from the edit, or from the line that pays for it."""
    sampled: float
    """The share of the change that was sampled in the causes' lines, and not shared out to them."""

    @property
    def right_function(self) -> bool:
        first = [(cause.file, cause.function) for cause in self.row.causes[:1]]
        return any((self.planted.file, name) in first for name in self.planted.functions)

    @property
    def right_line(self) -> bool:
        return self.distance is not None and self.distance <= NEAR

    @property
    def explained(self) -> float:
        return sum(share_of(cause, self.row) for cause in self.row.causes)


def summary(measured: Mapping[str, Measurements]) -> tuple[str, list[str]]:
    halves = {
        title: [_result(each, measured[each.name]) for each in half]
        for title, half in (("Used for tuning", TUNING), ("Written afterwards", HELD_OUT))
    }
    results = [result for half in halves.values() for result in half]
    held = {
        f"fewer than {LEAST_CASES} slowdowns in libraries were measured": len(results)
        >= LEAST_CASES,
        "the first cause is the right function in fewer than 11 of 12": _enough(
            [r.right_function for r in results], RIGHT_FUNCTION
        ),
        "its line is near the edit in fewer than 10 of 12": _enough(
            [r.right_line for r in results], RIGHT_LINE
        ),
    }
    for result in results:
        name = result.planted.name
        held[f"{name} was not blocked"] = result.row.verdict == "regression"
        held[f"{name} has causes that do not add up"] = abs(result.explained - 1) <= TOLERANCE
    columns = ["Benchmark", "Change", "First cause", "Right", "Lines away", "Sum", "Sampled"]
    tables = [table([title, *columns], map(_cells, half)) for title, half in halves.items()]
    return "\n\n".join(tables), [problem for problem, holds in held.items() if not holds]


def _enough(right: Sequence[bool], share: float) -> bool:
    return sum(right) >= math.ceil(round(share * len(right), 6))


def _result(planted: LibrarySlowdown, measured: Measurements) -> _Result:
    (row,), (run,) = judge([measured], Settings()).rows, measured.runs
    spans = measured.changed_lines[planted.file]
    if planted.pays:
        statements = run.head.traced.statements if run.head.traced else []
        spans = [
            (each.first, each.last)
            for each in statements
            if each.function in planted.functions and planted.pays in each.text
        ]
    lines = [cause.line for cause in row.causes[:1] if cause.file == planted.file and cause.line]
    distances = (max(first - line, line - last, 0) for line in lines for first, last in spans)
    sampled = 0.0
    if diff := diff_traced(row, run, measured.changed_lines):
        placed = {stack: amounts for stack, amounts in diff.stacks.items() if stack}
        sampled = sum(share_of(c, row) for c in traced_causes(replace(diff, stacks=placed), []))
    return _Result(planted, row, min(distances, default=None), sampled)


def _cells(result: _Result) -> list[str]:
    causes = result.row.causes
    return [
        result.planted.name,
        result.planted.benchmark,
        f"{result.row.change_percent or 0:+.1f}%",
        code(causes[0].function) if causes else NOTHING,
        "yes" if result.right_function else "no",
        NOTHING if result.distance is None else str(result.distance),
        f"{result.explained:.0%}",
        f"{result.sampled:.0%}",
    ]
