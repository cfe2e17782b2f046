"""Accepting a comment that addresses the bot, on a pull request or on the creep issue."""

import logging

from drcompile.errors import UserError
from drcompile.gate.commands.handlers import CommandRequest
from drcompile.gate.commands.parser import parse
from drcompile.gate.state import comment_data
from drcompile.github.actions.events import CommentEvent
from drcompile.github.actions.runner import log
from drcompile.github.session import Session

logger = logging.getLogger(__name__)


def read_command(session: Session, event: CommentEvent) -> CommandRequest | None:
    """Return the comment's command, or None if it has none or is one of the bot's own replies."""
    command = parse(event.body, session.policy.settings.mention)
    if command is None or (event.by == session.reader.bot and comment_data.key_of(event.body)):
        log("The comment holds no command.")
        return None
    logger.debug("Comment %d by %s is %s", event.comment, event.by, type(command).__name__)
    return CommandRequest(command, event.comment, event.by, event.at)


def acknowledge(session: Session, event: CommentEvent, refused: bool) -> None:
    """React to the comment. GitHub keeps one reaction of each kind, so this can be repeated."""
    logger.debug("Comment %d is %s", event.comment, "refused" if refused else "accepted")
    comment = session.client.repo.get_issue(event.number).get_comment(event.comment)
    try:
        session.client.retry(lambda: comment.create_reaction("confused" if refused else "+1"))
    except UserError as error:
        log(f"Could not react to the comment. {error}", "warning")
