"""Reads a pull request's reviews, and the rules of the branch that it is to land on."""

from dataclasses import replace
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from drcompile.errors import UserError
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.api.client import GitHubClient, PermanentError
from drcompile.github.merge_bot import queries
from drcompile.github.merge_bot.other_checks import why_unread
from drcompile.models.stack import MergeRules


class RuleReader:
    """Reads reviews afresh each time."""

    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self._summary = cache(self._read_summary)

    def read(self, snapshot: Snapshot) -> MergeRules:
        """A failure to read them is in the result."""
        try:
            return self._read(snapshot)
        except UserError as error:
            return MergeRules(**why_unread(error))

    def _read(self, snapshot: Snapshot) -> MergeRules:
        stack, pull = snapshot.stack, snapshot.pull
        branch = stack.trunk if stack else pull.base_branch
        ref = f"refs/heads/{branch}"
        found = self._client.query(queries.REVIEWS, number=pull.number, ref=ref)["repository"]
        rules = queries.merge_rules_of(found)
        # GitHub hides a branch's protection there from a token that may bypass it.
        if not found["ref"] or found["ref"]["refUpdateRule"]:
            return rules
        if not (summary := self._summary(branch)).get("enabled"):
            return rules
        if not (stack and stack.commits):  # GitHub itself judges the reviews of any other.
            checks = summary.get("required_status_checks", {}).get("contexts", ())
            return replace(rules, required_checks=rules.required_checks.union(checks))
        if not (protection := self._protection(ref)):
            return replace(rules, hidden=True)
        found["ref"]["refUpdateRule"] = protection
        return queries.merge_rules_of(found)

    def _read_summary(self, branch: str) -> Any:
        get = partial(self._client.get, f"branches/{quote(branch)}")
        return self._client.retry(get).get("protection") or {}

    def _protection(self, ref: str) -> Any:
        try:
            found = self._client.query(queries.PROTECTION, ref=ref)["repository"]
        except PermanentError:
            return None
        return found["ref"]["branchProtectionRule"]
