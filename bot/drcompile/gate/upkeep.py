"""Which open pull requests have a status that is out of date, and how urgent each is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from drcompile.gate.facts import Status
from drcompile.gate.policy import Policy
from drcompile.gate.stamp import Stamp, stamp_of, stamped
from drcompile.render import messages


@dataclass(frozen=True)
class Listed:
    """An open pull request, with the required status of its head."""

    number: int
    head: str
    status: Status | None


class Trouble(IntEnum):
    """Most urgent first. A missing status blocks by itself, and so can wait."""

    MAY_BE_WRONGLY_GREEN = 0
    GREEN_WITHOUT_STAMP = 1
    RUN_MAY_BE_DEAD = 2
    OUT_OF_DATE = 3
    MISSING = 4


def due(pulls: Sequence[Listed], policy: Policy, thorough: bool) -> list[tuple[Trouble, Listed]]:
    """Those whose log needs reading, most urgent first."""
    sharing = defaultdict(set)
    for pull in pulls:
        sharing[pull.head].add(pull.number)
    found = [(_trouble(pull, sharing[pull.head], policy, thorough), pull) for pull in pulls]
    return sorted(((t, pull) for t, pull in found if t is not None), key=lambda each: each[0])


def _trouble(pull: Listed, sharing: set[int], policy: Policy, thorough: bool) -> Trouble | None:
    blocks = policy.mode == "block"
    if policy.mode == "off" or pull.status is None:
        return Trouble.MISSING if blocks else None
    stamp = stamp_of(pull.status)
    if blocks and pull.status.state == "success":
        if stamp.state == "success" and stamp.inferred:
            return Trouble.GREEN_WITHOUT_STAMP
        if (stamp.state, stamp.policy) != ("success", policy.fingerprint) or sharing - stamp.pulls:
            return Trouble.MAY_BE_WRONGLY_GREEN
    if thorough and stamp.running:
        return Trouble.RUN_MAY_BE_DEAD
    current = stamp.policy == policy.fingerprint and stamp.pulls == sharing
    if blocks:
        return None if current and stamp.mode == "block" else Trouble.OUT_OF_DATE
    # In report mode only the words can be wrong, and one that is not worked out claims nothing.
    return Trouble.OUT_OF_DATE if stamp.policy and not current else None


def held(policy: Policy, url: str) -> Status:
    """For a green that is in doubt, until its log has been read."""
    return stamped(Stamp(), messages.held(policy.settings.mention), url, policy)


def unblocked(pull: Listed, policy: Policy, url: str) -> Status | None:
    """Outside block mode every status is green, so there is no need to read the log."""
    old = pull.status
    if policy.mode == "block" or (old and old.state == "success"):
        return None
    if old and ((stamp := stamp_of(old)).policy or stamp.inferred):
        return stamped(stamp, old.description, old.url, policy)
    return stamped(Stamp(), messages.waiting(policy.settings.mention), url, policy)
