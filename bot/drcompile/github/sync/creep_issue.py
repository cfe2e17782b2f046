"""Keeps the creep issue up to date, and acts on the commands given there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from github.Issue import Issue as RemoteIssue

from drcompile.errors import UserError
from drcompile.gate import creep_issue
from drcompile.gate.commands.handlers import CommandRequest, Reply, handle_on_creep_issue
from drcompile.gate.creep_issue import Issue, IssueContent
from drcompile.gate.state import comment_data
from drcompile.gate.state.snapshot import first_with_key
from drcompile.github.actions.events import CommentEvent
from drcompile.github.actions.runner import log
from drcompile.github.api.client import PermanentError
from drcompile.github.session import Session
from drcompile.github.sync import comments
from drcompile.history.store import Store
from drcompile.models.history_summary import Summary
from drcompile.render.context import RenderContext
from drcompile.render.markdown import history

_ROUNDS = 6
_ISSUES_ARE_OFF = 410


def sync_creep_issue(session: Session, summary: Callable[[], Summary]) -> None:
    """Read the issue, write what is missing, and repeat until nothing is."""
    sync = _IssueSync(session, summary)
    try:
        if not any(session.client.retry(sync.round) for _ in range(_ROUNDS)):
            log("The issue kept changing. The next run brings it up to date.", "warning")
    except PermanentError as error:
        if error.status != _ISSUES_ARE_OFF:
            raise
        if sync.content and sync.content.alerts:
            log(f"{sync.content.title}. Issues are off, so see this job's summary.", "warning")
    finally:
        if sync.content:
            session.runner.summarise(f"## {sync.content.title}\n\n{sync.content.text}\n")


@dataclass
class _IssueSync:
    session: Session
    summary: Callable[[], Summary]
    content: IssueContent | None = None
    written: dict[int, Issue] = field(default_factory=dict)

    def round(self) -> bool:
        """Read and write once. Return whether nothing was missing."""
        session, repo = self.session, self.session.client.repo
        self.content = creep_issue.issue_content(
            self.summary(), session.policy.settings, datetime.now(UTC), _context(session)
        )
        # GitHub's list can lag behind an issue that has just been opened.
        issues = self.written | _own_issues(session)
        missing = creep_issue.missing_writes(
            [issues[number] for number in sorted(issues)], self.content
        )
        for issue in missing:
            if issue.number is None:
                created = repo.create_issue(issue.title, issue.body)
                self.written[created.number] = _issue(created)
                log(f"Opened #{created.number}: {issue.title}")
            else:
                repo.get_issue(issue.number).edit(
                    issue.title, issue.body, state="open" if issue.open else "closed"
                )
                self.written.pop(issue.number, None)
        return not missing


def _own_issues(session: Session) -> dict[int, Issue]:
    """Return the bot's creep issues. The author is checked, as anybody can paste a marker."""
    listed = session.client.repo.get_issues(state="all", creator=session.reader.bot)
    ours = (issue for issue in listed if comment_data.key_of(issue.body or "") == creep_issue.KEY)
    return {issue.number: _issue(issue) for issue in ours}


def _issue(issue: RemoteIssue) -> Issue:
    return Issue(issue.number, issue.title, issue.body.strip(), issue.state == "open")


def on_comment(session: Session, event: CommentEvent, store: Store) -> None:
    """Carry out a command on the creep issue, once, and bring the issue up to date."""
    if (request := comments.read_command(session, event)) is None:
        return
    client, reader, key = session.client, session.reader, request.source
    if event.number not in client.retry(lambda: _own_issues(session)):
        log("That issue is not the bot's own.")
        return

    def answered() -> bool:
        return first_with_key(reader.comments(event.number), key) is not None

    if not client.retry(answered):
        reply = _carry_out(session, request, store)
        comments.acknowledge(session, event, reply.refused)
        issue = client.repo.get_issue(event.number)
        body = f"{comment_data.marker(key)}\n{reply.text}"
        try:
            client.retry(lambda: answered() or issue.create_comment(body))
        except PermanentError as error:
            log(f"Could not reply on #{event.number}. {error}", "warning")
    sync_creep_issue(session, store.summary)


def _carry_out(session: Session, request: CommandRequest, store: Store) -> Reply:
    command = handle_on_creep_issue(request, session.reader.role(request.by), session.policy)
    if isinstance(command, Reply):
        return command
    try:
        before = store.summary()
        after = store.move_anchor(
            command.commit,
            command.patterns,
            by=request.by,
            reason=command.reason,
            source=request.source,
        )
    except UserError as error:
        return Reply(history.anchor_stays(str(error)))
    text = history.anchor_moved(before, after, session.policy.settings, _context(session))
    return Reply(text, refused=False)


def _context(session: Session) -> RenderContext:
    return RenderContext(session.runner.repository_url, mention=session.policy.settings.mention)
