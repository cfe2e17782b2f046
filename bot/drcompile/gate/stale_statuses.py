"""Which open pull requests have a status that is out of date, and how urgent each is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from drcompile.gate.merge_bot.conventions import MERGING
from drcompile.gate.policy import Policy
from drcompile.gate.state.log import Status, branch_digest
from drcompile.gate.state.snapshot import OVERRIDE_LABEL
from drcompile.gate.state.status_data import StatusData, status_data_of, status_with_data
from drcompile.render.markdown import messages


@dataclass(frozen=True)
class OpenPull:
    """An open pull request, with the required status of its head."""

    number: int
    head: str
    base_branch: str
    labels: frozenset[str]
    """In lower case."""
    status: Status | None
    base_key: str | None = None
    """None unless its merge base was looked up, which takes a request."""


class Staleness(IntEnum):
    """Why a status needs a visit, most urgent first. A missing status blocks, so it can wait."""

    MAY_BE_WRONGLY_GREEN = 0
    GREEN_WITHOUT_DATA = 1
    RUN_MAY_BE_DEAD = 2
    MERGE_MAY_BE_READY = 3
    OUT_OF_DATE = 4
    MISSING = 5


@dataclass(frozen=True)
class StaleStatus:
    """A commit whose log needs reading. Its status is right only once all of `pulls` are."""

    staleness: Staleness
    head: str
    pulls: Sequence[int]


def stale_statuses(
    pulls: Sequence[OpenPull], policy: Policy, thorough: bool, new_settings: bool
) -> list[StaleStatus]:
    """Return the stale statuses, most urgent first.

    `new_settings` says that the settings are known to have just changed.
    """
    by_head = defaultdict(list)
    for pull in pulls:
        by_head[pull.head].append(pull)
    # A green status without data is older than any with data. So if one of those was set under
    # other settings, the settings have changed since that green too.
    fingerprints = {status_data_of(pull.status).policy for pull in pulls if pull.status}
    changed = new_settings or bool(fingerprints - {"", policy.fingerprint})
    stale = []
    for head, group in by_head.items():
        staleness = _staleness(group, policy, thorough)
        if staleness == Staleness.GREEN_WITHOUT_DATA and changed:
            staleness = Staleness.MAY_BE_WRONGLY_GREEN
        if staleness is not None:
            stale.append(StaleStatus(staleness, head, [pull.number for pull in group]))
    return sorted(stale, key=lambda status: status.staleness)


def _staleness(group: Sequence[OpenPull], policy: Policy, thorough: bool) -> Staleness | None:
    """Classify the status of a group of pull requests that share one head commit."""
    blocks, status = policy.mode == "block", group[0].status
    if policy.mode == "off" or status is None:
        return Staleness.MISSING if blocks else None
    data, numbers = status_data_of(status), {pull.number for pull in group}
    branches = {branch_digest(pull.base_branch) for pull in group}
    bases = {pull.base_key for pull in group if pull.base_key}
    labelled = {pull.number for pull in group if OVERRIDE_LABEL in pull.labels}
    # Its inputs are unchanged, though some of its pull requests may have left the commit.
    still_valid = (
        data.policy == policy.fingerprint
        and numbers <= data.pulls
        and branches <= data.branches
        and bases <= data.bases
        and data.overridden & numbers <= labelled
    )
    if blocks and status.state == "success":
        if data.state == "success" and data.inferred:
            return Staleness.GREEN_WITHOUT_DATA
        if data.state != "success" or not still_valid:
            return Staleness.MAY_BE_WRONGLY_GREEN
    if thorough and data.running:
        return Staleness.RUN_MAY_BE_DEAD
    if thorough and policy.settings.other_checks and any(MERGING in x.labels for x in group):
        return Staleness.MERGE_MAY_BE_READY
    # Only a failure counts: before a result, the label may be an override waiting to carry over.
    label_ignored = data.state == "failure" and labelled == numbers
    current = still_valid and data.pulls == numbers and not label_ignored
    if blocks:
        return None if current and data.mode == "block" else Staleness.OUT_OF_DATE
    # In report mode only the description can be wrong, and a placeholder's claims nothing.
    return Staleness.OUT_OF_DATE if data.policy and not current else None


def trusted_greens(pulls: Sequence[OpenPull], policy: Policy) -> set[int]:
    """Return the pull requests that may merge, and whose status only a new merge base can undo."""
    if policy.mode != "block":
        return set()
    stale = {status.head for status in stale_statuses(pulls, policy, False, False)}
    return {
        pull.number
        for pull in pulls
        if pull.status and pull.status.state == "success" and pull.head not in stale
    }


def pending_status(policy: Policy, url: str) -> Status:
    """Return the placeholder that replaces a doubtful green until its log has been read."""
    return status_with_data(
        StatusData(), messages.status_in_doubt(policy.settings.mention), url, policy
    )


def unblocked(pull: OpenPull, policy: Policy, url: str) -> Status | None:
    """Return the green status that a pull request lacks outside block mode, without its log."""
    old = pull.status
    if policy.mode == "block" or (old and old.state == "success"):
        return None
    if old and ((data := status_data_of(old)).policy or data.inferred):
        return status_with_data(data, old.description, old.url, policy)
    return status_with_data(StatusData(), messages.waiting(policy.settings.mention), url, policy)
