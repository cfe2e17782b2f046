"""Where trunk stands: the one file that a pull request's report reads. Derived from the records."""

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
    """A step up that is clear of the noise."""

    at: CommitRef
    base: Sha
    percent: float
    margin: float
    commits: int
    """How many commits lie after `base`. The rise belongs to `at` alone only if this is 1."""
    changes: list[LandedCommit] = []
    """Some of them, oldest first: those with an override, and then the newest."""
    cause: RecordedCause | None = None


@dataclass(slots=True, config=TOLERANT)
class BenchmarkTrend:
    """One benchmark. A level is the product of its ratios, from 1 at its first record."""

    anchor: CommitRef
    last: CommitRef
    """The newest commit whose level is known."""
    footing: CommitRef
    """What to re-measure against: the anchor, unless it no longer compares with trunk."""
    level: float = 1.0
    anchor_level: float = 1.0
    footing_level: float = 1.0
    count: int | None = None
    unchecked: int = 0
    """Steps since it was last re-measured."""
    checked_percent: float | None = None
    """The creep, when it was last re-measured."""
    rises: list[Rise] = field(default_factory=list)
    """The largest since the anchor that have not been undone, largest first."""
    unmeasured: list[LandedCommit] = field(default_factory=list)
    """Some of what landed after `last`."""
    broken_since: CommitRef | None = None
    """The first record of its latest spell of failing."""
    fixed_at: CommitRef | None = None
    """The record that ended that spell."""
    silence: NotGatingReason | None = None
    """Why it gates nothing, at the tip."""
    silent_since: CommitRef | None = None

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
    return read_file(Summary, data, SUMMARY)
