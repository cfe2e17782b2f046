"""Adds to a snapshot what only the merge bot needs."""

from collections.abc import Callable
from dataclasses import replace

from drcompile.gate.reconcile.inputs import JobContext
from drcompile.gate.state import merge_state
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.api.client import GitHubClient
from drcompile.github.api.reader import Reader
from drcompile.github.merge_bot.branch_rules import RuleReader
from drcompile.github.merge_bot.other_checks import CheckReader
from drcompile.github.merge_bot.stacks import read_stack


class MergeBotReader:
    """Reads for one pull request's sync. `sync_below` syncs another, and returns its last read."""

    def __init__(
        self, client: GitHubClient, reader: Reader, sync_below: Callable[[int], Snapshot]
    ) -> None:
        self._client, self._reader, self._sync_below = client, reader, sync_below
        self._checks, self._rules = CheckReader(client, reader), RuleReader(client)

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
        rules = self._rules.read(snapshot) if merging or not job.may_merge else None
        return replace(snapshot, others=self._checks.read(snapshot), rules=rules)

    def _merged_reverts(self, snapshot: Snapshot) -> frozenset[int]:
        pull = snapshot.pull
        opened = merge_state.open_reverts(snapshot.logs[pull.head].entries, pull.number)
        reverts = (self._reader.pull(entry.revert) for entry in opened)
        return frozenset(revert.number for revert in reverts if revert and revert.merged)


def _is_merging(snapshot: Snapshot, job: JobContext) -> bool:
    """Whether a request to merge has no answer yet, or is about to be logged."""
    log = [entry for each in snapshot.logs.values() for entry in each.entries]
    asked = job.authorized if job.authorized and job.authorized.is_about_merging else None
    new = asked is not None and asked.source not in merge_state.resolved(log)
    return new or bool(merge_state.open_requests(log, snapshot.pull.number))
