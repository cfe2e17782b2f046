"""A pull request's other checks: every CI job and commit status that is not Dr. Compile's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from drcompile.models.base import FrozenModel

CheckState = Literal["passed", "failed", "pending"]
FailureKind = Literal["new", "broken_trunk", "flaky", "unstable"]
Reason = Literal[
    "quarantined",
    "passed_on_retry",
    "fails_alike",
    "fails_now_and_then",
    "fails_differently",
    "not_compared",
    "passes",
    "did_not_run",
]
"""What the evidence for a failure's kind shows. The last five are about trunk."""


@dataclass(frozen=True)
class Check:
    """The newest attempt of a job, or a commit status."""

    name: str
    """For a job of GitHub Actions, "WORKFLOW / JOB"."""
    context: str
    """Its name in the branch's rules."""
    state: CheckState
    url: str
    conclusion: str = ""
    """GitHub's word for how it ended, in lower case."""
    job: int | None = None
    """The ID of its log, if it is a job of GitHub Actions."""
    ended: int = 0
    """When it ended, in seconds since the epoch. 0 if it has not."""
    earlier_failure: "Check | None" = None
    """An attempt on the same commit that failed before this one passed."""


@dataclass(frozen=True)
class TrunkCommit:
    """A commit of the branch that the pull request, or its whole stack, is to land on."""

    commit: str
    is_revert: bool
    checks: Sequence[Check]


@dataclass(frozen=True)
class Failure:
    """A failed check, with its kind and the evidence for that."""

    check: Check
    kind: FailureKind
    reason: Reason
    evidence_url: str = ""
    commit: str = ""
    """The commit of trunk that the evidence is from."""
    error: str = ""
    """A line of its log. It is untrusted."""


class LogFinding(FrozenModel):
    """What a failed job's log has shown. The report comment stores it, so logs are read once."""

    error: str = ""
    alike: dict[int, bool | None] = {}
    """By job on trunk, whether that had all the same errors. None if the logs do not tell."""


@dataclass(frozen=True)
class CheckTally:
    """The numbers of other checks in a headline."""

    new: int = 0
    pending: int = 0
    unrelated: int = 0
    complete: bool = False
    """Every check was read, and no pull request below is in the way."""


@dataclass(frozen=True)
class OtherChecks:
    """The other checks of a pull request's head."""

    checks: Sequence[Check] = ()
    failures: Sequence[Failure] = ()
    quarantined: frozenset[str] = frozenset()
    findings: Mapping[int, LogFinding] = field(default_factory=dict)
    unread: str | None = None
    """Why they could not be read."""
    lacks_permission: bool = False

    @property
    def new(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.kind == "new"]

    @property
    def pending(self) -> list[Check]:
        """The checks to wait for, which no quarantined one is."""
        waiting = (check for check in self.checks if check.state == "pending")
        return [check for check in waiting if check.name not in self.quarantined]
