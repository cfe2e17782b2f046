"""Pure: the tables of the other costs in docs/internals/costs.md, with the targets they miss."""

import statistics
from collections.abc import Mapping, Sequence

from drcompile.judge.report import judge
from drcompile.models.costs import MEASURES, NOISY_THRESHOLD, CostRise, Evidence
from drcompile.models.measurements import Measurements
from drcompile.render import numbers
from drcompile.render.markdown.syntax import code, escape_keeping_code, table
from tools.calibration.accuracy import Summary
from tools.calibration.cases.case import Case
from tools.calibration.cases.costs import Rise


def noise_summary(
    title: str, cases: Sequence[Case], measured: Mapping[str, Measurements]
) -> Summary:
    """How far each measure moved under harmless changes, in the first pair of runs."""
    runs = [run for case in cases for run in measured[case.name].runs if not run.unaffected]
    rows = [row for case in cases for row in judge([measured[case.name]], case.settings).rows]
    lines = []
    for name, measure in MEASURES.items():
        sides = [(run.base.costs.get(name), run.head.costs.get(name)) for run in runs]
        pairs = [(base[0], head[0]) for base, head in sides if base and head]
        if not pairs or not measure.cost:
            continue
        typical = statistics.median([base for base, _ in pairs if base] or [0])
        base, head = max(pairs, key=lambda pair: abs(pair[1] - pair[0]))
        lines.append(
            [
                code(name),
                str(len(pairs)),
                numbers.amount(typical, measure.unit),
                numbers.amounts(base, head, measure.unit),
                str(sum(rise.measure == name for row in rows for rise in row.rises)),
            ]
        )
    header = [title, "Rows", "Median, if not 0", "Largest difference", "Warnings"]
    missed = [f"{title}: {row.name} warned of {cost}" for row in rows for cost in row.warnings]
    return table(header, lines), missed


def rise_summary(rises: Sequence[Rise], measured: Mapping[str, Measurements]) -> Summary:
    """What was reported for each edit that raises a cost."""
    lines, missed = [], []
    for planted in rises:
        (row,) = judge([measured[planted.name]], planted.case.settings).rows
        for cost in planted.costs:
            found = next((rise for rise in row.rises if rise.cost == cost), None)
            if not found:
                missed.append(f"{planted.name} did not warn of {cost}")
            elif not any(planted.evidence in _words(each) for each in found.evidence):
                missed.append(f"{planted.name} lacks the evidence {planted.evidence!r}")
            change = numbers.change(row)[0]
            lines.append([planted.name, code(cost), *_cells(found), change])
    return table(["Change", "Warning", "Rise", "First evidence", "Count"], lines, left=True), missed


def _cells(rise: CostRise | None) -> list[str]:
    if rise is None:
        return ["not seen", numbers.NOTHING]
    # A share of next to nothing would say nothing.
    percent = 100 * (rise.head / rise.base - 1) if rise.base > rise.head / 1000 else None
    size = numbers.amounts(rise.base, rise.head, rise.unit)
    size += f" ({percent:+.{int(percent < NOISY_THRESHOLD)}f}%)" if percent else ""
    first = next(iter(rise.evidence), None)
    shown = first and (escape_keeping_code(first.name) or code(f"{first.file}:{first.line}"))
    return [f"{MEASURES[rise.measure].label} {size}", shown or numbers.NOTHING]


def _words(found: Evidence) -> str:
    return f"{found.name} {found.file} {found.detail}"
