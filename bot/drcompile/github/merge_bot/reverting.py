"""Opens the pull request that reverts a merged one.

Its branch is named for what it reverts, so a second job finds the first one's and opens no other.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from drcompile.errors import UserError
from drcompile.gate.commands.command_types import RevertCommand
from drcompile.gate.merge_bot import conventions
from drcompile.gate.state import merge_state
from drcompile.gate.state.snapshot import Pull, Snapshot
from drcompile.github.api.client import PermanentError
from drcompile.github.merge_bot import queries
from drcompile.github.merge_bot.scratch_repository import ConflictError, scratch_repository
from drcompile.github.session import Session
from drcompile.render.markdown.merge_bot import reverts

_PUSHES = 3


class RevertError(Exception):
    """The revert cannot be opened. The message is Markdown, for the reply."""


@dataclass(frozen=True)
class Revert:
    """A pull request that reverts others."""

    pull: Pull
    undoes: Sequence[Snapshot]
    """The one that was asked for, and the landed ones that ghstack has above it."""


def open_revert(session: Session, snapshot: Snapshot, command: RevertCommand, by: str) -> Revert:
    """Open the revert of a merged pull request, or return the one that exists already."""
    pull, reader = snapshot.pull, session.reader
    logged = merge_state.last_revert(snapshot.logs[pull.head].entries, pull.number)
    if logged and snapshot.landed_as in (None, logged.commit):
        earlier = reader.pull(logged.revert)
        if earlier and (earlier.open or earlier.merged):
            return Revert(earlier, [snapshot])
    undoes = [snapshot, *_landed_above(session, snapshot)]
    try:
        commits = _commits(session, undoes)
        branch = conventions.revert_branch([x.pull.number for x in undoes], commits[-1])
        opener = _Opener(session, undoes, command, by, branch)
        return Revert(opener.open(commits), undoes)
    except UserError as error:
        raise RevertError(reverts.unfinished(str(error))) from None


def _landed_above(session: Session, snapshot: Snapshot) -> list[Snapshot]:
    numbers = () if snapshot.pull.merged else snapshot.pull.listed_above
    above = (session.reader.snapshot(x) for x in numbers if session.reader.pull(x))
    return [each for each in above if each.landed_as and not each.pull.merged]


def _commits(session: Session, undoes: Sequence[Snapshot]) -> list[str]:
    """The commits to revert, newest first."""
    pull = undoes[0].pull
    if not pull.merged:
        return [each.landed_as for each in reversed(undoes) if each.landed_as]
    # `ghstack land` marks a pull request as merged by moving a base that is not the real branch.
    if pull.merge_commit and not pull.base_branch.startswith("gh/"):
        answer = session.client.query(queries.MERGED_COMMITS, commit=pull.merge_commit)
        if commits := queries.merged_commits_of(answer["repository"], pull.number):
            return commits
    raise RevertError(reverts.NOT_FOUND)


@dataclass(frozen=True)
class _Opener:
    session: Session
    undoes: Sequence[Snapshot]
    command: RevertCommand
    by: str
    branch: str

    @property
    def _base(self) -> str:
        first = self.undoes[0]
        return first.pull.base_branch if first.pull.merged else first.default_branch

    @property
    def _title(self) -> str:
        return reverts.title(self.undoes[0].pull.title)

    @property
    def _details(self) -> tuple[list[int], str, str, str]:
        numbers = [each.pull.number for each in self.undoes]
        return numbers, self.by, self.command.reason, self.command.kind

    def open(self, commits: Sequence[str]) -> Pull:
        """Push the branch and open the pull request, unless another job has got that far."""
        reader, refusal = self.session.reader, None
        for _ in range(_PUSHES + 1):
            pulls, tip = reader.pulls_of_branch(self.branch), reader.tip(self.branch)
            if found := next((x for x in pulls if x.open or x.merged), None):
                return found
            # A branch whose pull request was closed is out of date.
            if tip and all(tip != closed.head for closed in pulls):
                return self._create()
            refusal = self._push(commits, tip or "")
        raise RevertError(reverts.push_refused(refusal or "The branch did not appear."))

    def _push(self, commits: Sequence[str], old: str) -> str | None:
        if (tip := self.session.reader.tip(self._base)) is None:
            raise RevertError(reverts.NOT_FOUND)
        with scratch_repository(self.session.runner, [tip, *commits]) as repo:
            try:
                tree = repo.revert(commits, repo.tree(tip))
            except ConflictError as conflict:
                raise RevertError(reverts.conflict(conflict.files, self._base, commits)) from None
            if tree == repo.tree(tip):
                raise RevertError(reverts.ALREADY_UNDONE)
            pulls, by, _, kind = self._details
            body = f"{reverts.plain_body(pulls, by, kind)}\n\n{self.session.runner.run_url}"
            commit = repo.commit(tree, tip, conventions.revert_message(self._title, body, commits))
            return repo.push({self.branch: (old, commit)})

    def _create(self) -> Pull:
        client, reader, body = (
            self.session.client,
            self.session.reader,
            reverts.body(*self._details),
        )
        try:
            # GitHub refuses a second open pull request from one branch, so this can be repeated.
            made = client.retry(
                lambda: client.repo.create_pull(
                    self._base, self.branch, title=self._title, body=body
                )
            )
            found, reason = reader.pull(made.number), "It does not list the one that it opened."
        except PermanentError as error:
            found = next((x for x in reader.pulls_of_branch(self.branch) if x.open), None)
            reason = error.reason
        if found is None:
            raise RevertError(reverts.cannot_open(self.branch, reason))
        return found
