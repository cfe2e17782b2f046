"""Sweeps the open pull requests for statuses that went out of date without an event.

A pull request gets no event when the gate is installed, when its settings or its variable change,
or when a runner dies, and some events are never delivered. What a sweep leaves undone still shows
in the statuses, so the next sweep continues with it.
"""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from drcompile.gate import stale_statuses
from drcompile.gate.stale_statuses import OpenPull, Staleness, StaleStatus
from drcompile.gate.state.log import Status, base_key_of
from drcompile.github.actions.runner import log
from drcompile.github.api.client import PermanentError
from drcompile.github.api.writer import set_status
from drcompile.github.session import Session
from drcompile.github.sync.pull_request import sync_pull_request
from drcompile.text import counted

logger = logging.getLogger(__name__)

_PAGE = 100
# How many commits a sweep syncs. Every event starts a quick one, and a run may be waiting.
_VISITS = {"thorough": 40, "quick": 3}
# A visit mostly takes 7 requests, and more where it has a comment or a label to change.
_VISIT_COST = 15
# All of a repository's workflows share the hourly limit, so this much of it is left to them.
_RESERVE = 0.25
# A wrong green can be merged, so setting one to pending may use most of the reserve.
_EMERGENCY_RESERVE = 0.05
# Merge bases seldom change without an event, so looking them up leaves more.
_LOOKUP_RESERVE = 0.5
# The requests that reading the settings again takes.
_SETTINGS_COST = 2
_PASSES = 3


def sync_open_pull_requests(session: Session, thorough: bool, since: str | None = None) -> None:
    """Fix stale statuses. `since` is the default branch's tip before the push that started this."""
    before = session.at(since or session.default_branch_sha).policy
    # This job may have merged new settings, and a merge by its token starts no workflow.
    session = session.at(session.reader.last_default_branch_sha or session.default_branch_sha)
    for _ in range(_PASSES):
        if not _sweep(session, thorough, session.policy.fingerprint != before.fingerprint):
            return
        # If the settings changed meanwhile, these writes may have undone that change's own sweep.
        before, session = session.policy, session.at(session.reader.default_branch_tip())
        if session.policy == before:
            return


def _sweep(session: Session, thorough: bool, new_settings: bool) -> bool:
    """Make one pass over the open pull requests. Return whether any status was stale."""
    policy, url = session.policy, session.runner.run_url
    listing = session.reader.open_pulls(_PAGE, url)
    pulls = list(islice(listing, _PAGE))
    any_stale = stale_statuses.stale_statuses(pulls, policy, thorough, new_settings) or any(
        stale_statuses.unblocked(pull, policy, url) for pull in pulls
    )
    if any_stale or thorough or new_settings or policy.mode == "off":
        pulls += listing  # All pages first: a visit can move a pull request to another page.
    if thorough:
        pulls = list(_with_merge_bases(session, pulls))
    # A status that blocks wrongly comes before one that is only missing.
    pulls.sort(key=lambda pull: pull.status is None)
    green = {
        pull.head: status
        for pull in pulls
        if (status := stale_statuses.unblocked(pull, policy, url))
    }
    due = stale_statuses.stale_statuses(pulls, policy, thorough, new_settings)
    left = _set_all(session, green, _RESERVE)
    left += _visit(session, due, _VISITS["thorough" if thorough else "quick"])
    if left:
        waiting = counted(left, "more pull request")
        log(f"{waiting} must wait for a later event, or for a manual run.", "warning")
    return bool(green or due)


def _with_merge_bases(session: Session, pulls: Sequence[OpenPull]) -> Iterator[OpenPull]:
    """Look up the merge bases of green pull requests, while the rate limit allows.

    GitHub sends no event when a base branch is force-pushed, or gains a pull request's commits.
    """
    greens = stale_statuses.trusted_greens(pulls, session.policy)
    tip = cache(session.reader.tip)
    for pull in pulls:
        if pull.number in greens and session.client.spare_requests(_LOOKUP_RESERVE) > 0:
            merge_base = session.reader.comparison(tip(pull.base_branch), pull.head).merge_base
            yield replace(pull, base_key=base_key_of(pull.base_branch, merge_base))
        else:
            yield pull


def _visit(session: Session, due: Sequence[StaleStatus], max_visits: int) -> int:
    """Sync the most urgent commits, and return how many pull requests are left.

    A doubtful green that is not synced is set to pending, which takes only one request.
    """
    pending = stale_statuses.pending_status(session.policy, session.runner.run_url)
    doubtful = [stale.head for stale in due if stale.staleness == Staleness.MAY_BE_WRONGLY_GREEN]
    _set_all(session, dict.fromkeys(doubtful[max_visits:], pending), _EMERGENCY_RESERVE)
    doubtful, visited = doubtful[:max_visits], 0
    try:
        for stale in due[:max_visits]:
            if session.client.spare_requests(_RESERVE) < _VISIT_COST * len(stale.pulls) + len(
                doubtful
            ):
                break
            logger.debug("Visiting %s: %s", stale.head[:7], stale.staleness.name)
            with _skip_if_refused(f"#{stale.pulls[0]}"):
                for number in stale.pulls:
                    sync_pull_request(session.client, session.reader, number, session.job)
                doubtful = [head for head in doubtful if head != stale.head]
            visited += 1
    finally:
        _set_all(session, dict.fromkeys(doubtful, pending), _EMERGENCY_RESERVE)
    return sum(len(stale.pulls) for stale in due[visited:])


def _set_all(session: Session, statuses: Mapping[str, Status], reserve: float) -> int:
    """Set statuses while the rate limit allows, and return how many are left."""
    for index, (commit, status) in enumerate(statuses.items()):
        if session.client.spare_requests(reserve) <= _SETTINGS_COST:
            return len(statuses) - index
        with _skip_if_refused(commit[:7]):
            session.client.retry(partial(set_status, session.client, commit, status))
        if index >= 20:
            session.client.sleep(1)  # GitHub allows 80 writes a minute.
    return 0


@contextlib.contextmanager
def _skip_if_refused(what: str) -> Iterator[None]:
    """Skip a commit that can take no more statuses, so that the others still get theirs."""
    try:
        yield
    except PermanentError as error:
        if error.status != 422:
            raise
        log(f"The status of {what} was left as it is. {error}", "warning")
