"""Whether a command may go ahead, and for which commit."""

from dataclasses import dataclass

from drcompile.gate.commands.parser import Command, ParseError
from drcompile.gate.policy import Policy, Role, at_least
from drcompile.gate.reconcile.inputs import AuthorizedCommand
from drcompile.gate.state.log import RunFinished
from drcompile.gate.state.snapshot import Snapshot
from drcompile.render.markdown import history, messages

# A shorter prefix can be ground out by an author who wants another commit to match it.
_SAFE_PREFIX = 12


@dataclass(frozen=True)
class CommandRequest:
    """A comment that addresses the bot."""

    command: Command | ParseError
    comment: int
    by: str
    role: Role
    at: int

    @property
    def source(self) -> str:
        return f"comment-{self.comment}"


@dataclass(frozen=True)
class Reply:
    """Words instead of action."""

    text: str
    refused: bool = True


def authorize(
    request: CommandRequest, snapshot: Snapshot, policy: Policy
) -> AuthorizedCommand | Reply:
    command, pull = request.command, snapshot.pull
    if isinstance(command, ParseError):
        return Reply(command.message)
    if command.verb == "help":
        return Reply(messages.usage(policy.settings), refused=False)
    if command.verb == "anchor":
        return Reply(messages.ANCHOR_ELSEWHERE)
    if policy.mode == "off":
        return Reply(messages.OFF_REPLY)
    if not pull.open:
        return Reply(messages.CLOSED)
    refusal = (
        _lacks_right(request, command, snapshot, policy)
        or _unpinned(request, command, snapshot, policy)
        or _impossible(request, command, snapshot, policy)
    )
    if refusal:
        return Reply(refusal)
    if command == Command("benchmark", command.commit):
        run = snapshot.deciding_run
        if isinstance(run, RunFinished) and run.outcome != "error":
            text = messages.already_measured(pull.head, run.text, run.url, policy.settings.mention)
            return Reply(text, refused=False)
    merge = command.verb == "merge"
    return AuthorizedCommand(
        pull.head,
        snapshot.base_key,
        request.by,
        request.at,
        request.source,
        command.reason,
        merge,
        command.patterns,
    )


def authorize_anchor(request: CommandRequest, policy: Policy) -> Command | Reply:
    """On the creep issue. Moving the anchor accepts a slowdown, as an override does."""
    command, settings = request.command, policy.settings
    if isinstance(command, ParseError):
        return Reply(command.message)
    if command.verb != "anchor":
        return Reply(history.usage(settings), refused=command.verb != "help")
    if policy.mode == "off":
        return Reply(messages.OFF_REPLY)
    if not policy.may_override(request.role):
        return Reply(messages.lacks_role(request.by, "Moving the anchor", settings.override_role))
    return command


def _lacks_right(
    request: CommandRequest, command: Command, snapshot: Snapshot, policy: Policy
) -> str | None:
    if command.verb == "merge" and policy.settings.merge == "off":
        return messages.MERGE_IS_OFF
    if command.reason and not policy.may_override(request.role):
        return messages.lacks_role(request.by, "Overriding", policy.settings.override_role)
    if command.verb == "merge" and not at_least(request.role, "write"):
        return messages.lacks_role(request.by, "Merging", "write")
    if not policy.may_ask(request.role, request.by == snapshot.pull.author):
        return messages.lacks_role(request.by, "Starting a run", "write")
    return None


def _unpinned(
    request: CommandRequest, command: Command, snapshot: Snapshot, policy: Policy
) -> str | None:
    pull = snapshot.pull
    again = messages.command_line(
        policy.settings.mention, command.verb, pull.head, command.patterns, command.reason
    )
    if command.commit and not pull.head.startswith(command.commit):
        return messages.other_commit(command.commit, pull.head, again)
    grants = command.verb == "merge" or command.reason is not None
    if grants and snapshot.retargeted_since(request.at):
        return messages.retargeted(again)
    named = command.commit and (not pull.fork or len(command.commit) >= _SAFE_PREFIX)
    # Whoever pushes to the repository's own branch could have asked for that run too.
    harmless = not grants and not pull.fork
    if named or harmless or snapshot.was_head(request.at):
        return None
    return messages.unpinned(pull.head, again)


def _impossible(
    request: CommandRequest, command: Command, snapshot: Snapshot, policy: Policy
) -> str | None:
    branch = snapshot.pull.head_branch.split("/")
    if command.verb == "merge" and len(branch) == 4 and (branch[0], branch[3]) == ("gh", "head"):
        return messages.merge_failed(messages.GHSTACK)
    if command.reason:
        # The bot's own removals are of earlier overrides.
        by_people = [event for event in snapshot.override_removals() if event.actor != snapshot.bot]
        removed = any(event.at >= request.at for event in by_people)
        return messages.REMOVED_SINCE if removed else None
    if policy.problem:
        return messages.bad_settings(policy.problem)
    if snapshot.comparison.merge_base is None:
        return messages.NO_MERGE_BASE
    return None
