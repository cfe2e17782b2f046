"""The summary of the history: the one file of it that a pull request's report reads.

It is derived from the records, and its field names are stored.
"""

from dataclasses import field
from typing import Literal

from pydantic.dataclasses import dataclass

from drcompile.models.history import (
    FORMAT,
    SUMMARY,
    TOLERANT,
    CommitRef,
    LandedCommit,
    Platform,
    RecordedCause,
    Sha,
    Stored,
    read_file,
)

NotGatingReason = Literal["flaky", "quarantined", "broken"]


class Rise(Stored):
    """A significant increase in one benchmark, between `base` and `at`."""

    at: CommitRef
    base: Sha
    percent: float
    margin: float
    commits: int
    """How many commits come after `base`. Only if this is 1 did `at` alone cause the increase."""
    changes: list[LandedCommit] = []
    """A few of those commits, oldest first. Overridden ones are preferred, then the newest."""
    cause: RecordedCause | None = None


@dataclass(slots=True, config=TOLERANT)
class BenchmarkTrend:
    """The current state of one benchmark on the default branch.

    Its level is its relative cost: 1 at the first record, then multiplied by each record's ratio of
    head to base.
    """

    anchor: CommitRef
    last: CommitRef
    """The newest commit whose level is known."""
    footing: CommitRef
    """The commit to re-measure against: the anchor, unless that can no longer be compared."""
    level: float = 1.0
    anchor_level: float = 1.0
    footing_level: float = 1.0
    count: int | None = None
    unchecked: int = 0
    """How many records have measured it since it was last re-measured against the anchor."""
    checked_percent: float | None = None
    """The creep at that re-measurement."""
    rises: list[Rise] = field(default_factory=list)
    """The largest increases since the anchor that were not reverted, largest first."""
    unmeasured: list[LandedCommit] = field(default_factory=list)
    """A few of the commits after `last`."""
    broken_since: CommitRef | None = None
    """The first record of its most recent breakage."""
    fixed_at: CommitRef | None = None
    """The record that ended that breakage."""
    silence: NotGatingReason | None = None
    """Why it is not gating at the newest record. None if it is gating."""
    silent_since: CommitRef | None = None
    """The record at which it stopped gating."""

    @property
    def identity(self) -> None:
        return None

    @property
    def creep_percent(self) -> float:
        return 100 * (self.level / self.anchor_level - 1)

    @property
    def broken(self) -> bool:
        return self.broken_since is not None and self.fixed_at is None


class Summary(Stored):
    """The state of every benchmark at the newest recorded commit."""

    format: Literal[1] = FORMAT
    records: int = 0
    tip: CommitRef | None = None
    """The newest commit that is recorded."""
    platform: Platform | None = None
    benchmarks: dict[str, BenchmarkTrend] = {}

    @property
    def identity(self) -> None:
        return None


def read_summary(data: bytes) -> Summary:
    """Validate the content of summary.json."""
    return read_file(Summary, data, SUMMARY)
