"""The rows that block, at their sizes: what an override accepts."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from drcompile.models.report import Report

# Two sets of this many fit into one comment. Rows beyond them are never accepted for later.
MAX_ROWS = 2000
_OVERFLOW = "more"


class BlockingRow(NamedTuple):
    verdict: str
    percent: float
    threshold: float
    work: dict[str, int]
    """How many more graph breaks or recompiles, where those block."""


BlockingRows = dict[str, BlockingRow]


def blocking_rows_of(report: Report) -> BlockingRows:
    blocking = [row for row in report.rows if row.blocks]
    sizes = {
        _key(row.name): BlockingRow(
            row.verdict,
            round(row.change_percent or 0.0, 2),
            row.threshold_percent,
            {each.kind: each.head - each.base for each in row.work if each.blocks},
        )
        for row in blocking[:MAX_ROWS]
    }
    if len(blocking) > MAX_ROWS:
        sizes[_OVERFLOW] = BlockingRow(_OVERFLOW, 0.0, 0.0, {})
    return sizes


def digest(sizes: BlockingRows) -> str:
    return hashlib.sha256(json.dumps(sizes, sort_keys=True).encode()).hexdigest()[:32]


def count_exceeding(accepted: Sequence[BlockingRows], found: BlockingRows) -> int:
    """How many rows are new, or worse than was ever accepted by more than their threshold."""
    return sum(
        not any(_within(each.get(key), size, size.threshold) for each in accepted)
        for key, size in found.items()
    )


def covers(wider: BlockingRows, other: BlockingRows) -> bool:
    """Whether accepting `wider` leaves no need to accept `other`."""
    return all(_within(wider.get(key), size, 0.0) for key, size in other.items())


def rises(sizes: BlockingRows, names: Iterable[str]) -> dict[str, float]:
    """In percent, for those of these benchmarks that got slower."""
    found = {name: sizes.get(_key(name)) for name in names}
    return {name: size.percent for name, size in found.items() if size and 0 < size.percent < 1e9}


def _within(accepted: BlockingRow | None, found: BlockingRow, margin: float) -> bool:
    return (
        accepted is not None
        and accepted.verdict == found.verdict != _OVERFLOW
        and round(found.percent - max(accepted.percent, 0.0), 2) <= margin
        and all(more <= accepted.work.get(kind, 0) for kind, more in found.work.items())
    )


def _key(name: str) -> str:
    """Names can be of any length, and the comment cannot."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
