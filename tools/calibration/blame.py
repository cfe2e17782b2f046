"""Pure: the planted slowdowns of docs/internals/validation.md, with the targets that it misses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from drcompile.explain.annotate import with_causes
from drcompile.judge.report import judge
from drcompile.models.measurements import Measurements
from drcompile.models.report import Cause, Row
from drcompile.render.markdown.causes import MOST_CAUSES, calls_of, share_of
from drcompile.render.markdown.syntax import code, table
from drcompile.render.numbers import NOTHING
from tools.calibration.cases.case import SETTINGS
from tools.calibration.cases.slowdowns import PARTS, SLOWDOWNS, Slowdown

LEAST_CASES, LEAST_KINDS = 12, 5
FIRST_SHARE = 10 / 12
TOLERANCE = 0.2
# In percent: the slowdowns that are to be explained, and the top of those that test the gate.
SMALLEST, LARGEST, LARGEST_FOR_GATE = 1.5, 10, 5


@dataclass(frozen=True)
class _Result:
    planted: Slowdown
    row: Row
    error: float | None
    """How far the worse side's profile is from that side's count, before it is scaled to it."""
    unscaled: float
    """The explained share before the profiles are scaled, since scaling makes them add up."""

    @property
    def percent(self) -> float:
        return self.row.change_percent or 0

    @property
    def rank(self) -> int | None:
        right = [_is_right(cause, self.planted) for cause in self.row.causes[:MOST_CAUSES]]
        return right.index(True) + 1 if any(right) else None

    @property
    def explained(self) -> float:
        return sum(share_of(cause, self.row) for cause in self.row.causes)


def summary(measured: Mapping[str, Measurements]) -> tuple[str, list[str]]:
    results = [_result(each, measured[each.name]) for each in SLOWDOWNS if each.name in measured]
    missed = [f"{r.planted.name} {problem}" for r in results for problem in _problems(r)]
    if len(results) < LEAST_CASES:
        missed.append(f"fewer than {LEAST_CASES} slowdowns were measured")
    if sum(r.rank == 1 for r in results) < math.ceil(FIRST_SHARE * len(results)):
        missed.append("the first cause is right in fewer than 10 of 12")
    small = [r.planted.part for r in results if SMALLEST <= r.percent <= LARGEST_FOR_GATE]
    if len(small) < LEAST_KINDS:
        missed.append(f"fewer than {LEAST_KINDS} slowdowns are of +1.5% to +5%")
    missed += [
        f"{part} has no slowdown of +1.5% to +5%" for part in PARTS.values() if part not in small
    ]
    header = ["Slowdown", "Part", "Change", "Verdict", "First cause", "Rank"]
    header += ["Sum", "Unscaled", "Error"]
    return table(header, map(_cells, results)), missed


def _result(planted: Slowdown, measured: Measurements) -> _Result:
    (row,), (run,) = judge([measured], SETTINGS).rows, measured.runs
    base, head = run.base.profile, run.head.profile
    if not (base and head and row.base_count and row.head_count):
        return _Result(planted, row, None, 0)
    error = max(base.total / row.base_count - 1, head.total / row.head_count - 1, key=abs)
    as_taken = row.model_copy(update={"base_count": base.total, "head_count": head.total})
    causes = with_causes(as_taken, run, measured).causes
    return _Result(planted, row, error, sum(share_of(cause, row) for cause in causes))


def _is_right(cause: Cause, planted: Slowdown) -> bool:
    edited = planted.edited, planted.file
    if cause.instructions <= 0:
        return False
    if cause.function != planted.called:
        return (cause.function, cause.file) == edited
    # Names such as `deepcopy` have other callers, which the edit did not touch.
    from_edit = planted.edited is None or (cause.caller, cause.caller_file) == edited
    return from_edit and cause.kind in ("new_call", "more_calls")


def _problems(result: _Result) -> list[str]:
    held = {
        "was not blocked": result.row.verdict == "regression",
        "is outside +1.5% to +10%": SMALLEST <= result.percent <= LARGEST,
        "is not among the three causes": result.rank is not None,
        "has causes that do not add up within 20%": abs(result.explained - 1) <= TOLERANCE,
        "has causes that do not add up unless scaled": abs(result.unscaled - 1) <= TOLERANCE,
    }
    return [problem for problem, holds in held.items() if not holds]


def _cells(result: _Result) -> list[str]:
    causes = result.row.causes
    return [
        result.planted.name,
        result.planted.part,
        f"{result.percent:+.2f}%",
        result.row.verdict,
        f"{code(causes[0].function)} ({calls_of(causes[0])})" if causes else NOTHING,
        str(result.rank or NOTHING),
        f"{result.explained:.0%}",
        f"{result.unscaled:.0%}",
        NOTHING if result.error is None else f"{result.error:+.1%}",
    ]
