"""Adds to a snapshot what only the merge bot needs."""

from collections.abc import Callable
from dataclasses import replace

from drcompile.errors import UserError
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.gate.state import merge_state
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.api.client import GitHubClient
from drcompile.github.api.reader import Reader
from drcompile.github.merge_bot import queries
from drcompile.github.merge_bot.other_checks import CheckReader, why_unread
from drcompile.github.merge_bot.stacks import read_stack
from drcompile.models.stack import MergeRules


class MergeBotReader:
    """Reads for one pull request's sync. `sync_below` syncs another, and returns its last read."""

    def __init__(
        self, client: GitHubClient, reader: Reader, sync_below: Callable[[int], Snapshot]
    ) -> None:
        self._client, self._reader, self._sync_below = client, reader, sync_below
        self._checks = CheckReader(client, reader)

    def complete(self, snapshot: Snapshot, job: JobContext) -> Snapshot:
        if job.policy.mode == "off":
            return snapshot
        pull, stack = snapshot.pull, read_stack(self._client, snapshot)
        snapshot = replace(snapshot, stack=stack, merged_reverts=self._merged_reverts(snapshot))
        if not job.policy.settings.other_checks:
            return snapshot
        merging = _is_merging(snapshot, job)
        if merging and job.may_merge and stack:
            # After a landing, this is what closes them.
            below = [self._sync_below(commit.pull) for commit in stack.commits[:-1]]
            snapshot = replace(snapshot, below=below)
        if not pull.open:
            return snapshot
        rules = self._rules(snapshot) if merging or not job.may_merge else None
        return replace(snapshot, others=self._checks.read(snapshot), rules=rules)

    def _rules(self, snapshot: Snapshot) -> MergeRules:
        branch = snapshot.stack.trunk if snapshot.stack else snapshot.pull.base_branch
        variables = {"number": snapshot.pull.number, "ref": f"refs/heads/{branch}"}
        try:
            answer = self._client.query(queries.REVIEWS, **variables)
        except UserError as error:
            return MergeRules(**why_unread(error))
        return queries.merge_rules_of(answer["repository"])

    def _merged_reverts(self, snapshot: Snapshot) -> frozenset[int]:
        pull = snapshot.pull
        opened = merge_state.open_revert(snapshot.logs[pull.head].entries, pull.number)
        revert = opened and self._reader.pull(opened.revert)
        return frozenset([revert.number] if revert and revert.merged else ())


def _is_merging(snapshot: Snapshot, job: JobContext) -> bool:
    """Whether a request to merge has no answer yet, or is about to be logged."""
    log = [entry for each in snapshot.logs.values() for entry in each.entries]
    asked = job.authorized if job.authorized and job.authorized.is_about_merging else None
    new = asked is not None and asked.source not in merge_state.resolved(log)
    return new or bool(merge_state.open_requests(log, snapshot.pull.number))
