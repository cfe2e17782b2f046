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


class Landing(Stored):
    """The commits after `base`, up to and including `at`, that an increase came with."""

    at: CommitRef
    base: Sha
    commits: int
    """How many commits come after `base`. Only if this is 1 did `at` alone cause the increase."""
    changes: list[LandedCommit] = []
    """A few of those commits, oldest first. Overridden ones are preferred, then the newest."""


class Rise(Landing):
    """A significant increase in one benchmark's count."""

    percent: float
    margin: float
    cause: RecordedCause | None = None


class CostIncrease(Landing):
    """An increase in some of one benchmark's other costs."""

    added: dict[str, float]
    """By measure, in its unit."""
    clear: list[str] = []
    """The measures that rose by enough to warn."""


@dataclass(frozen=True, slots=True, config=TOLERANT)
class CostTotal:
    """How far one measure of a cost has moved since the anchor, in its unit."""

    amount: float
    """Its value when it last moved."""
    added: float = 0.0
    """The sum of the records' changes."""
    at_footing: float = 0.0
    """The part of that sum from before the footing, which a re-measurement cannot see."""
    checked: tuple[float, float] | None = None
    """`start` and `added` at the last re-measurement."""

    @property
    def start(self) -> float:
        """Its value at the anchor, as the present machine and benchmark would measure it."""
        return max(round(self.amount - self.added, 4), 0.0)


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
    costs: dict[str, CostTotal] = field(default_factory=dict)
    """The measures of other costs that have moved since the anchor, by name."""
    cost_rises: list[CostIncrease] = field(default_factory=list)
    """The largest increases in those that were not reverted, oldest first."""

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
