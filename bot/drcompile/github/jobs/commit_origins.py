"""Finds the pull request, the override and any reason to revert behind each landed commit."""

from collections.abc import Sequence
from functools import partial

from github.PullRequest import PullRequest

from drcompile.gate.merge_bot.conventions import reverted_pulls
from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.log import OverrideGranted, RevertOpened, RunFinished
from drcompile.gate.state.snapshot import first_with_key
from drcompile.github.actions.runner import log
from drcompile.github.session import Session
from drcompile.models.history import LandedCommit, RecordedOverride, RecordedRevert

# Each takes two or three of the token's 1,000 requests an hour, which the gate needs too.
MAX_COMMITS = 200


def add_pull_request_info(
    session: Session, commits: Sequence[LandedCommit], names: Sequence[str]
) -> list[LandedCommit]:
    """Return the commits with their pull requests and overrides, as GitHub has them.

    `commits` come with the pull requests that their subjects name. `names` are the benchmarks.
    """
    older, newest = commits[:-MAX_COMMITS], commits[-MAX_COMMITS:]
    if older:
        log(f"Overrides were looked up for the newest {MAX_COMMITS} commits only.", "warning")
    seen: set[int] = set()
    annotated = []
    for landed in reversed(newest):
        pull = _pull_of(session, landed)
        found: dict[str, object] = {"pull": pull and pull.number, "override": None}
        # A rebase lands one pull request as several commits. The last stands for them all.
        if pull and pull.number not in seen:
            seen.add(pull.number)
            found["override"] = _override(session, pull.number, pull.head.sha, names)
            found["revert"] = _revert(session, pull)
        annotated.append(landed.model_copy(update=found))
    return [*older, *reversed(annotated)]


def _pull_of(session: Session, landed: LandedCommit) -> PullRequest | None:
    client = session.client
    listed = client.retry(lambda: list(client.repo.get_commit(landed.commit).get_pulls()))
    if merged := [pull for pull in listed if pull.merged_at]:
        return next((pull for pull in merged if pull.merge_commit_sha == landed.commit), merged[0])
    if landed.pull is None:
        return None
    # ghstack and PyTorch's merge bot push to the branch, and close the pull request unmerged.
    return client.find(partial(_unmerged, session, landed.pull))


def _unmerged(session: Session, number: int) -> PullRequest | None:
    pull = session.client.repo.get_pull(number)
    # A merged one has commits of its own, so this only mentions it, as a revert does.
    return None if pull.merged else pull


def _revert(session: Session, pull: PullRequest) -> RecordedRevert | None:
    """Read why the bot opened this pull request, from the log of the first that it reverts."""
    pulls = reverted_pulls(pull.head.ref)
    if not (undone := pulls and session.reader.pull(pulls[0])):
        return None
    for entry in session.reader.log(undone.head, undone.number).entries:
        if isinstance(entry, RevertOpened) and entry.revert == pull.number:
            return RecordedRevert(by=entry.by, reason=entry.reason, kind=entry.kind, pulls=pulls)
    return None


def _override(
    session: Session, number: int, head: str, names: Sequence[str]
) -> RecordedOverride | None:
    state = gate_state.state_of(session.reader.log(head, number).entries, number)
    if state is None or not isinstance(override := state.shown, OverrideGranted):
        return None
    result = state.entry if isinstance(state.entry, RunFinished) else None
    metadata = comment_data.CommentMetadata()
    if result or override.whole:
        comments = session.client.retry(lambda: session.reader.comments(number))
        metadata = comment_data.read(first_with_key(comments, comment_data.KEY) or "").metadata
    cost = (
        blocking_rows.rises(metadata.find_by_digest(result.rows_digest) or {}, names)
        if result
        else {}
    )
    return RecordedOverride(by=override.by, reason=metadata.reason_for(override), cost=cost)
