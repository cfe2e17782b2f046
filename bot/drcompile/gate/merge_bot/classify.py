"""Sorts failed checks into new, broken on trunk, flaky and unstable. In doubt, one is new."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from drcompile.models.checks import Check, Failure, FailureKind, Reason, TrunkCommit

QUARANTINE_LABEL = "unstable"
_TITLE = re.compile(r"\s*UNSTABLE:?\s+(.+)", re.IGNORECASE)
# Each takes a request for its log.
_MOST_TRUNK_FAILURES = 4


class Evidence(Protocol):
    """What is known beyond the pull request. Each is asked for only if it could matter."""

    def merge_base(self) -> TrunkCommit | None: ...

    def recent(self) -> Sequence[TrunkCommit]:
        """The newest commits of trunk, newest first."""

    def fail_alike(self, job: int, on_trunk: int) -> bool | None:
        """Whether the job on trunk had each of this job's errors. None if that is not known."""

    def error_of(self, job: int) -> str: ...


@dataclass(frozen=True)
class Quarantine:
    """An open issue with the label `unstable`."""

    title: str
    url: str
    author: str

    def covers(self, check: Check) -> bool:
        """Whether the title is "UNSTABLE NAME". A name without a matrix's values means them all."""
        if not (title := _TITLE.fullmatch(" ".join(self.title.split()))):
            return False
        names = (" ".join(name.lower().split()) for name in (check.name, check.context))
        return any(title[1].strip("`").lower() in (x, x.partition(" (")[0]) for x in names)


def quarantined(
    checks: Sequence[Check], issues: Sequence[Quarantine], may_write: Callable[[str], bool]
) -> dict[str, str]:
    """Return the URL of each quarantined check's issue. Its author can retitle it at any time."""
    return {
        check.name: issue.url
        for check in checks
        for issue in issues
        if check.state != "passed" and issue.covers(check) and may_write(issue.author)
    }


def classify(
    checks: Sequence[Check], issue_urls: Mapping[str, str], evidence: Evidence
) -> list[Failure]:
    """Return each check that fails, or that failed before it passed."""
    failures = []
    for check in checks:
        if check.earlier_failure:
            failures.append(Failure(check.earlier_failure, "flaky", "passed_on_retry", check.url))
        elif check.state == "failed" and check.name in issue_urls:
            failures.append(Failure(check, "unstable", "quarantined", issue_urls[check.name]))
        elif check.state == "failed":
            failures.append(_against_trunk(check, evidence))
    return failures


_Run = tuple[TrunkCommit, Check]


def _against_trunk(check: Check, evidence: Evidence) -> Failure:
    def failure(kind: FailureKind, reason: Reason, run: _Run | None) -> Failure:
        error = evidence.error_of(check.job) if check.job else ""
        url, commit = (run[1].url, run[0].commit) if run else ("", "")
        return Failure(check, kind, reason, url, commit, error)

    def alike(other: Check) -> bool | None:
        if other.state != "failed" or other.conclusion != check.conclusion:
            return False
        return evidence.fail_alike(check.job, other.job) if check.job and other.job else None

    base = next(_runs(check, [evidence.merge_base()]), None)
    if base and alike(base[1]):
        return failure("broken_trunk", "fails_alike", base)
    recent = list(_runs(check, evidence.recent()))
    # A workflow tests the pull request merged with the tip, which may have broken since.
    if recent and alike(recent[0][1]):
        return failure("broken_trunk", "fails_alike", recent[0])
    if run := _now_and_then(recent, alike):
        return failure("flaky", "fails_now_and_then", run)
    if not (run := base or next(iter(recent), None)):
        return failure("new", "did_not_run", None)
    if run[1].state == "passed":
        return failure("new", "passes", run)
    return failure("new", "not_compared" if alike(run[1]) is None else "fails_differently", run)


def _runs(check: Check, commits: Sequence[TrunkCommit | None]) -> Iterator[_Run]:
    """Yield the check's result on each commit where it ran to its end."""
    for commit in filter(None, commits):
        for other in commit.checks:
            ended = other.state != "pending" and other.conclusion not in ("skipped", "cancelled")
            if other.name == check.name and ended:
                yield commit, other


def _now_and_then(runs: Sequence[_Run], alike: Callable[[Check], bool | None]) -> _Run | None:
    """Find the failure on trunk, if it passed a retry there, or came and went twice.

    Once is not enough: that is also how a bug looks that was fixed, and that head brings back.
    """
    retried = [(commit, run.earlier_failure) for commit, run in runs if run.earlier_failure]
    for commit, failed in retried[:_MOST_TRUNK_FAILURES]:
        if alike(failed):
            return commit, failed
    recovered = [
        older
        for newer, older in itertools.pairwise(runs)
        if (newer[1].state, older[1].state) == ("passed", "failed") and not newer[0].is_revert
    ]
    if len(recovered) < 2:
        return None
    same = (run for run in recovered[:_MOST_TRUNK_FAILURES] if alike(run[1]))
    first_two = list(itertools.islice(same, 2))
    return first_two[0] if len(first_two) == 2 else None
