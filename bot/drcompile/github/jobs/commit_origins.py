"""How commits came onto trunk: by which pull request, and past which override."""

from collections.abc import Sequence
from functools import partial

from drcompile.gate.state import blocking_rows, comment_data, gate_state
from drcompile.gate.state.log import OverrideGranted, RunFinished
from drcompile.gate.state.snapshot import first_with_key
from drcompile.github.actions.runner import log
from drcompile.github.session import Session
from drcompile.models.history import LandedCommit, RecordedOverride

# Each takes two or three of the token's 1,000 requests an hour, which the gate needs too.
MOST_COMMITS = 200


def add_pull_request_info(
    session: Session, changes: Sequence[LandedCommit], names: Sequence[str]
) -> list[LandedCommit]:
    """`changes` have the pull requests that their subjects name. `names` are the benchmarks."""
    older, newest = changes[:-MOST_COMMITS], changes[-MOST_COMMITS:]
    if older:
        log(f"Overrides were looked up for the newest {MOST_COMMITS} commits only.", "warning")
    overrides: dict[int, RecordedOverride | None] = {}
    found = []
    for change in reversed(newest):
        number, head = _pull_of(session, change) or (None, "")
        # A rebase lands one pull request as several commits. The last stands for its override.
        override = None
        if number and number not in overrides:
            override = overrides[number] = _override(session, number, head, names)
        found.append(change.model_copy(update={"pull": number, "override": override}))
    return [*older, *reversed(found)]


def _pull_of(session: Session, change: LandedCommit) -> tuple[int, str] | None:
    line = session.line
    listed = line.retry(lambda: list(line.repo.get_commit(change.commit).get_pulls()))
    if merged := [pull for pull in listed if pull.merged_at]:
        own = next((pull for pull in merged if pull.merge_commit_sha == change.commit), merged[0])
        return own.number, own.head.sha
    if change.pull is None:
        return None
    # ghstack and PyTorch's merge bot push to trunk, and close the pull request unmerged.
    return line.find(partial(_unmerged, session, change.pull))


def _unmerged(session: Session, number: int) -> tuple[int, str] | None:
    pull = session.line.repo.get_pull(number)
    # A merged one has commits of its own, so this only mentions it, as a revert does.
    return None if pull.merged else (number, pull.head.sha)


def _override(
    session: Session, number: int, head: str, names: Sequence[str]
) -> RecordedOverride | None:
    verdict = gate_state.state_of(session.reader.log(head, number).facts, number)
    if verdict is None or not isinstance(given := verdict.shown, OverrideGranted):
        return None
    result = verdict.fact if isinstance(verdict.fact, RunFinished) else None
    memory = comment_data.CommentMetadata()
    if result or given.whole:
        comments = session.line.retry(lambda: session.reader.comments(number))
        memory = comment_data.read(first_with_key(comments, comment_data.KEY) or "").memory
    cost = blocking_rows.rises(memory.recall(result.sizes) or {}, names) if result else {}
    return RecordedOverride(by=given.by, reason=memory.reason_for(given), cost=cost)
