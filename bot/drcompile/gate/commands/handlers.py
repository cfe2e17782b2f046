"""A handler for each comment command, which either authorizes it or replies to it.

A handler writes nothing. `gate/reconcile/` carries out the command that it authorizes.
"""

from dataclasses import dataclass
from typing import assert_never

from drcompile.gate.commands.command_types import (
    AnchorCommand,
    BenchmarkCommand,
    CancelMergeCommand,
    Command,
    ForceMergeCommand,
    HelpCommand,
    MergeCommand,
    OverrideCommand,
    RevertCommand,
    SelectionCommand,
)
from drcompile.gate.commands.parser import ParseError
from drcompile.gate.merge_bot.conventions import orig_branch
from drcompile.gate.policy import Policy, Role, at_least
from drcompile.gate.reconcile.inputs import AuthorizedCommand
from drcompile.gate.state.log import RunFinished
from drcompile.gate.state.snapshot import Snapshot
from drcompile.render.markdown import history, messages
from drcompile.render.markdown.merge_bot import replies, reverts

# With a shorter prefix, an author could search for another commit whose SHA matches it.
_SAFE_PREFIX = 12


@dataclass(frozen=True)
class CommandRequest:
    """A comment that addresses the bot."""

    command: Command | ParseError
    comment: int
    by: str
    at: int

    @property
    def source(self) -> str:
        """The name of this comment in the log, and the key of the reply to it."""
        return f"comment-{self.comment}"


@dataclass(frozen=True)
class Reply:
    """The bot's answer to a command."""

    text: str
    refused: bool = True


def handle_on_pull_request(
    request: CommandRequest, role: Role, snapshot: Snapshot, policy: Policy
) -> AuthorizedCommand | Reply:
    """Authorize a command for the pull request's head, or reply. `role` is the commenter's."""
    command, checks = request.command, _Checks(request, role, snapshot, policy)
    match command:
        case ParseError():
            return Reply(command.message)
        case HelpCommand():
            return Reply(messages.usage(policy.settings), refused=False)
        case AnchorCommand():
            return Reply(messages.ANCHOR_ELSEWHERE)
        case BenchmarkCommand():
            reply = _benchmark(command, checks)
        case SelectionCommand():
            reply = _selection(command, checks)
        case OverrideCommand():
            reply = _override(command, checks)
        case MergeCommand():
            reply = _merge(command, checks)
        case ForceMergeCommand():
            reply = _force_merge(command, checks)
        case CancelMergeCommand():
            reply = checks.gate_is_active() or checks.may_cancel()
        case RevertCommand():
            reply = checks.gate_is_on() or checks.may_revert()
        case _:
            assert_never(command)
    return reply or AuthorizedCommand(
        command, snapshot.pull.head, snapshot.base_key, request.by, request.at, request.source
    )


def handle_on_creep_issue(
    request: CommandRequest, role: Role, policy: Policy
) -> AnchorCommand | Reply:
    """Authorize `anchor`, the one command that the creep issue takes, or reply."""
    match command := request.command:
        case ParseError():
            return Reply(command.message)
        case AnchorCommand():
            return _anchor(request.by, role, policy) or command
    return Reply(history.usage(policy.settings), refused=not isinstance(command, HelpCommand))


def _benchmark(command: BenchmarkCommand, checks: "_Checks") -> Reply | None:
    return (
        checks.gate_is_active(or_merged=True)
        or checks.may_start_run()
        or checks.refers_to_head("benchmark", command.commit)
        or checks.can_measure()
        or checks.has_no_result()
    )


def _selection(command: SelectionCommand, checks: "_Checks") -> Reply | None:
    return (
        checks.gate_is_active(or_merged=True)
        or checks.may_start_run()
        or checks.refers_to_head("benchmark", command.commit, patterns=command.patterns)
        or checks.can_measure()
    )


def _override(command: OverrideCommand, checks: "_Checks") -> Reply | None:
    return (
        checks.gate_is_active()
        or checks.may_override()
        or checks.refers_to_head("benchmark", command.commit, reason=command.reason)
        or checks.override_label_not_removed()
    )


def _merge(command: MergeCommand, checks: "_Checks") -> Reply | None:
    return (
        checks.gate_is_active()
        or checks.merging_is_on()
        or checks.may_merge()
        or checks.refers_to_head("merge -i" if command.ignore_current else "merge", command.commit)
        or checks.reads_other_checks(ignore_current=command.ignore_current)
        or checks.can_measure()
    )


def _force_merge(command: ForceMergeCommand, checks: "_Checks") -> Reply | None:
    return (
        checks.gate_is_active()
        or checks.merging_is_on()
        or checks.may_override()
        or checks.may_merge()
        or checks.refers_to_head("merge", command.commit, reason=command.reason)
        or checks.reads_other_checks(ignore_current=False)
        or checks.override_label_not_removed()
    )


def _anchor(by: str, role: Role, policy: Policy) -> Reply | None:
    """Moving the anchor accepts a slowdown, so it needs the same role as an override."""
    if policy.mode == "off":
        return Reply(messages.OFF_REPLY)
    if not policy.may_override(role):
        return Reply(messages.lacks_role(by, "Moving the anchor", policy.settings.override_role))
    return None


@dataclass(frozen=True)
class _Checks:
    """What a command on a pull request may require. A check that fails returns the reply."""

    request: CommandRequest
    role: Role
    snapshot: Snapshot
    policy: Policy

    def gate_is_on(self) -> Reply | None:
        return Reply(messages.OFF_REPLY) if self.policy.mode == "off" else None

    def gate_is_active(self, *, or_merged: bool = False) -> Reply | None:
        if self.snapshot.pull.open or (or_merged and self.snapshot.merged):
            return self.gate_is_on()
        return self.gate_is_on() or Reply(
            messages.IS_MERGED if self.snapshot.merged else messages.CLOSED
        )

    def may_start_run(self) -> Reply | None:
        allowed = self.policy.may_ask(self.role, self.request.by == self.snapshot.pull.author)
        return None if allowed else self._lacks_role("Starting a run", "write")

    def may_override(self) -> Reply | None:
        needed = self.policy.settings.override_role
        return (
            None if self.policy.may_override(self.role) else self._lacks_role("Overriding", needed)
        )

    def may_merge(self) -> Reply | None:
        return None if at_least(self.role, "write") else self._lacks_role("Merging", "write")

    def may_cancel(self) -> Reply | None:
        return None if self.request.by == self.snapshot.pull.author else self.may_merge()

    def may_revert(self) -> Reply | None:
        if not at_least(self.role, "write"):
            return self._lacks_role("Reverting", "write")
        return None if self.snapshot.merged else Reply(reverts.NOT_MERGED)

    def merging_is_on(self) -> Reply | None:
        return Reply(replies.MERGE_IS_OFF) if self.policy.settings.merge == "off" else None

    def refers_to_head(
        self,
        verb: str,
        commit: str | None,
        patterns: tuple[str, ...] = (),
        reason: str | None = None,
    ) -> Reply | None:
        """The commenter must have meant the current head, and not one that a push has replaced."""
        pull, asked_at = self.snapshot.pull, self.request.at
        again = messages.command_line(
            self.policy.settings.mention, verb, pull.head, patterns, reason
        )
        if commit and not pull.head.startswith(commit):
            return Reply(messages.other_commit(commit, pull.head, again))
        approves = verb.startswith("merge") or reason is not None
        if approves and self.snapshot.retargeted_since(asked_at):
            return Reply(messages.retargeted(again))
        named = commit and (not pull.fork or len(commit) >= _SAFE_PREFIX)
        # Whoever pushes to the repository's own branch could have asked for that run too.
        harmless = not approves and not pull.fork
        if named or harmless or self.snapshot.was_head(asked_at):
            return None
        return Reply(messages.unpinned(pull.head, again))

    def reads_other_checks(self, *, ignore_current: bool) -> Reply | None:
        """`-i` needs the other checks, and so does a push that GitHub's rules may not stop."""
        if self.policy.settings.other_checks:
            return None
        if orig_branch(self.snapshot.pull.head_branch):
            return Reply(replies.merge_failed(replies.GHSTACK))
        return Reply(replies.IGNORING_NEEDS_SETTING) if ignore_current else None

    def override_label_not_removed(self) -> Reply | None:
        """A person who removed the label after the comment has already undone this override."""
        removed = any(
            event.actor != self.snapshot.bot and event.at >= self.request.at
            for event in self.snapshot.override_removals()
        )
        return Reply(messages.REMOVED_SINCE) if removed else None

    def can_measure(self) -> Reply | None:
        if self.policy.problem:
            return Reply(messages.bad_settings(self.policy.problem))
        comparison = self.snapshot.comparison
        if comparison.merge_base is None:
            return Reply(messages.no_merge_base(comparison.squashed_parent))
        return None

    def has_no_result(self) -> Reply | None:
        run, head = self.snapshot.deciding_run, self.snapshot.pull.head
        if not isinstance(run, RunFinished) or run.outcome == "error" or run.reused_from:
            return None
        text = messages.already_measured(head, run.text, run.url, self.policy.settings.mention)
        return Reply(text, refused=False)

    def _lacks_role(self, action: str, needed: str) -> Reply:
        return Reply(messages.lacks_role(self.request.by, action, needed))
