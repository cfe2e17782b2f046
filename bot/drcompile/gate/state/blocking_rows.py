"""The report rows that block a pull request, and by how much. An override accepts these."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from drcompile.models.costs import MEASURES
from drcompile.models.report import Report

# Two sets of this many rows fit in one comment. An override with more does not carry over.
MAX_ROWS = 2000
_OVERFLOW = "more"
_STEP = 10


class BlockingRow(NamedTuple):
    """One benchmark's blocking result. Comments store these fields by position."""

    verdict: str
    percent: float
    threshold: float
    work: dict[str, int]
    """For each cost that blocks: how many more breaks or recompiles, or `steps` in tenths."""


BlockingRows = dict[str, BlockingRow]
"""Blocking rows, by a hash of the benchmark's name."""


def blocking_rows_of(report: Report) -> BlockingRows:
    """Return the report's blocking rows, with one overflow row for any beyond `MAX_ROWS`."""
    blocking = [row for row in report.rows if row.blocks]
    rows = {
        _key(row.name): BlockingRow(
            row.verdict,
            round(row.change_percent or 0.0, 2),
            row.threshold_percent,
            {change.kind: change.head - change.base for change in row.work if change.blocks}
            | {rise.measure: round(_STEP * rise.steps) for rise in row.rises if rise.blocks},
        )
        for row in blocking[:MAX_ROWS]
    }
    if len(blocking) > MAX_ROWS:
        rows[_OVERFLOW] = BlockingRow(_OVERFLOW, 0.0, 0.0, {})
    return rows


def digest(rows: BlockingRows) -> str:
    """Return the hash by which the log refers to rows that the comment stores."""
    return hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()[:32]


def count_exceeding(accepted: Sequence[BlockingRows], measured: BlockingRows) -> int:
    """Count the rows that are new, or worse than any accepted one by more than their threshold."""
    return sum(
        not any(_within(rows.get(key), row, row.threshold) for rows in accepted)
        for key, row in measured.items()
    )


def covers(wider: BlockingRows, other: BlockingRows) -> bool:
    """Whether accepting `wider` leaves no need to accept `other`."""
    return all(_within(wider.get(key), row, 0.0) for key, row in other.items())


def rises(rows: BlockingRows, names: Iterable[str]) -> dict[str, float]:
    """Return the slowdown in percent of each named benchmark that got slower."""
    by_name = {name: rows.get(_key(name)) for name in names}
    return {name: row.percent for name, row in by_name.items() if row and 0 < row.percent < 1e9}


def _within(accepted: BlockingRow | None, measured: BlockingRow, margin: float) -> bool:
    return (
        accepted is not None
        and accepted.verdict == measured.verdict != _OVERFLOW
        and round(measured.percent - max(accepted.percent, 0.0), 2) <= margin
        and all(
            _cost_of(kind) in map(_cost_of, accepted.work)
            and more <= accepted.work.get(kind, 0) + (_STEP if margin and kind in MEASURES else 0)
            for kind, more in measured.work.items()
        )
    )


def _cost_of(kind: str) -> str | None:
    return MEASURES[kind].cost if kind in MEASURES else kind


def _key(name: str) -> str:
    """Hash a name, since names can be of any length and the comment cannot."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
