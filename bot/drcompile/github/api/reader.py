"""Reads a pull request's state from GitHub."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from github.IssueEvent import IssueEvent as RawIssueEvent
from github.NamedUser import NamedUser
from github.Organization import Organization

from drcompile import watched_paths
from drcompile.gate.policy import ROLES, Role
from drcompile.gate.state import comment_data, gate_state
from drcompile.gate.state.log import (
    STATUS_CONTEXT,
    HeadSeen,
    LogEntry,
    RunStarted,
    Status,
    from_status,
)
from drcompile.gate.state.snapshot import (
    BROKEN,
    OVERRIDE_LABEL,
    RUN_LABEL,
    Comment,
    Comparison,
    FileListCheck,
    IssueEvent,
    Log,
    Pull,
    Snapshot,
)
from drcompile.github.api.client import GitHubClient, PermanentError, TransientError
from drcompile.github.api.contents import Contents

# GitHub lists no more of a comparison's files, and does not say that it stopped.
_MAX_FILES = 300


class Reader:
    """One job's reads. It caches only roles, comparisons and the contents of commits."""

    def __init__(self, client: GitHubClient, run: int) -> None:
        self._client, self._repo, self._run = client, client.repo, run
        self.bot = client.login()
        self.contents = Contents(client)
        self.last_default_branch_sha: str | None = None
        """The tip of the default branch, as the newest snapshot found it."""
        self._roles: dict[str, Role] = {}
        self._comparisons: dict[tuple[str, str], Comparison] = {}

    def snapshot(self, number: int, commits: Collection[str] = ()) -> Snapshot:
        """Read a pull request, with the logs of its head and of `commits`."""
        # Labels and comments are read before the log. Jobs write in the opposite order, so whatever
        # a label or a comment reflects is in the log by the time that is read.
        pull = self.pull(number)
        events = self._client.retry(lambda: self._events(number))
        comments = self._client.retry(lambda: self.comments(number))
        snapshot = replace(self._under_settings(pull), events=events, comments=comments)
        wanted = {pull.head, *commits, snapshot.report_comment.metadata.overridden or pull.head}
        logs = {commit: self.log(commit, number) for commit in sorted(wanted)}
        label_events = [snapshot.label_event(label) for label in (RUN_LABEL, OVERRIDE_LABEL)]
        actors = {event.actor for event in label_events if event} - {self.bot}
        logins = set(actors)
        if self.contents.policy(snapshot.default_branch_sha).rechecks_overrides:
            logins |= {
                override.by
                for log in logs.values()
                for override in gate_state.live_overrides(log.entries, number)
            }
        snapshot = replace(snapshot, logs=logs, roles={login: self.role(login) for login in logins})
        if dead := self._dead_runs(snapshot):
            # It may have reported, and ended, since the log was read.
            comments = self._client.retry(lambda: self.comments(number))
            logs[pull.head] = self.log(pull.head, number)
            snapshot = replace(snapshot, comments=comments, dead_runs=dead)
        label = label_events[1]
        return (
            self.with_workflow_start_times(snapshot, label.at)
            if label and label.actor in actors
            else snapshot
        )

    def _under_settings(self, pull: Pull) -> Snapshot:
        """Start a snapshot with fresh settings, so that a slow job cannot undo a change to them."""
        # The pull request's own `base.sha` lags behind the branch.
        comparison = self.comparison(self.tip(pull.base_branch), pull.head)
        targets_default_branch = pull.base_branch == self.default_branch
        default_branch_sha = (
            comparison.target
            if targets_default_branch and comparison.target
            else self.default_branch_tip()
        )
        self.last_default_branch_sha, policy = (
            default_branch_sha,
            self.contents.policy(default_branch_sha),
        )
        decided = (
            policy.problem
            or not pull.open
            or watched_paths.skips(policy.settings, pull.base_branch)
            or watched_paths.is_watched(policy.settings, comparison.files)
        )
        file_check = (
            FileListCheck()
            if decided
            else self.contents.check_file_lists(default_branch_sha, comparison)
        )
        digest = BROKEN if policy.problem else policy.digest
        return Snapshot(
            self.bot, pull, comparison, default_branch_sha, digest, {}, file_check=file_check
        )

    def with_workflow_start_times(self, snapshot: Snapshot, at: int) -> Snapshot:
        """Add evidence of when the commit became head, unless it is known to be before `at`."""
        if snapshot.was_head(at):
            return snapshot
        pull = snapshot.pull
        runs = self._client.retry(
            lambda: list(self._repo.get_workflow_runs(event="pull_request", head_sha=pull.head))
        )
        times = [
            _seconds(run.created_at)
            for run in runs
            if run.head_branch == pull.head_branch
            and run.head_repository is not None
            and run.head_repository.full_name == pull.head_repository
        ]
        return replace(snapshot, workflow_start_times=times)

    def pull(self, number: int) -> Pull:
        return self._client.retry(lambda: self._pull(number))

    def pulls_from(self, owner: str, branch: str) -> list[int]:
        """Return the numbers of the open pull requests from a branch."""
        head = f"{owner}:{branch}"
        return self._client.retry(
            lambda: sorted(pull.number for pull in self._repo.get_pulls(state="open", head=head))
        )

    def role(self, login: str) -> Role:
        """Return a user's role in the repository."""
        if login not in self._roles:
            path = f"collaborators/{quote(login)}/permission"
            access = self._client.find(lambda: self._client.get(path))
            # A custom role has a name of its own, and counts as the one that it is built on.
            names = (access.get("role_name"), access.get("permission")) if access else ()
            self._roles[login] = next((name for name in names if name in ROLES), "none")
        return self._roles[login]

    def default_branch_tip(self) -> str:
        """Return the commit at the tip of the default branch."""
        return self._client.retry(lambda: self._tip(self._repo.default_branch))

    @property
    def default_branch(self) -> str:
        return self._client.retry(lambda: self._repo.default_branch)

    def tip(self, branch: str) -> str | None:
        """Return the commit at the tip of a branch, or None if there is no such branch."""
        return self._client.find(lambda: self._tip(branch))

    def queue_refs(self) -> dict[str, str]:
        """The merge queue's branches, by commit."""
        refs = self._client.retry(
            lambda: list(self._repo.get_git_matching_refs("heads/gh-readonly-queue/"))
        )
        return {ref.object.sha: ref.ref for ref in refs}

    def _pull(self, number: int) -> Pull:
        pull = self._repo.get_pull(number)
        source, auto_merge = pull.head.repo, pull.auto_merge
        return Pull(
            number=number,
            node_id=pull.node_id,
            author=login_of(pull.user),
            head=pull.head.sha,
            head_branch=pull.head.ref,
            head_repository=source.full_name if source else None,
            base_branch=pull.base.ref,
            fork=source is None or source.id != pull.base.repo.id,
            open=pull.state == "open",
            merged=pull.merged,
            labels=frozenset(label.name.lower() for label in pull.labels),
            pushed_at=_seconds(source.pushed_at) if source and source.pushed_at else None,
            auto_merge_by=auto_merge["enabled_by"]["login"] if auto_merge else None,
        )

    def _tip(self, branch: str) -> str:
        return self._repo.get_git_ref(f"heads/{branch}").object.sha

    def comparison(self, target: str | None, head: str) -> Comparison:
        """Compare a commit with the tip of its base branch, which is None if that was deleted."""
        if target is None:
            return Comparison(None, None, None)
        if (target, head) not in self._comparisons:
            comparison = self._client.find(lambda: self._compare(target, head))
            self._comparisons[target, head] = comparison or Comparison(target, None, None)
        return self._comparisons[target, head]

    def _compare(self, target: str, head: str) -> Comparison:
        first = self._compare_page(target, head, 1)
        # Only the first page holds the diff, but every page names the merge base.
        answer = first or self._compare_page(target, head, 2)
        merge_base = answer["merge_base_commit"]["sha"] if answer else None
        files = first.get("files")
        if files is None or len(files) >= _MAX_FILES:
            return Comparison(target, merge_base, None)
        names = [
            file[key] for file in files for key in ("filename", "previous_filename") if key in file
        ]
        return Comparison(target, merge_base, tuple(names))

    def _compare_page(self, target: str, head: str, page: int) -> dict[str, Any]:
        """Return one page of a comparison. Empty if the diff is too big, which no retry fixes."""
        try:
            return dict(self._client.get(f"compare/{target}...{head}", per_page=1, page=page))
        except (PermanentError, TransientError) as error:
            refused = isinstance(error, PermanentError) and error.status == 422
            if not refused and "taking too long" not in error.reason:
                raise
            return {}

    def _events(self, number: int) -> list[IssueEvent]:
        events = {event.id: _event(event) for event in self._repo.get_issue(number).get_events()}
        return sorted(events.values(), key=lambda event: event.id)

    def comments(self, number: int) -> list[Comment]:
        """Return the bot's comments, oldest first."""
        # The author is checked because anybody can paste a marker.
        own = {
            comment.id: Comment(comment.id, comment.body)
            for comment in self._repo.get_issue(number).get_comments()
            if login_of(comment.user) == self.bot and comment_data.key_of(comment.body or "")
        }
        return [own[id] for id in sorted(own)]

    def log(self, commit: str, number: int | None = None) -> Log:
        """Return a commit's log. The pull request `number` is left out of `shared_with`."""
        try:
            listed = self._client.retry(partial(self._statuses, commit))
        except PermanentError as error:
            if error.status not in (404, 422):
                raise
            return Log()  # An old head that GitHub has since deleted.
        timed_entries: list[tuple[LogEntry, int]] = []
        required = None
        # A status that arrives between two pages shifts one into both.
        for _, fields in sorted({fields["id"]: fields for fields in listed}.items()):
            description, url = fields["description"] or "", fields["target_url"] or ""
            status = Status(fields["context"], fields["state"], description, url)
            own = fields["creator"] and fields["creator"]["login"] == self.bot
            if status.context.lower() == STATUS_CONTEXT:
                required = status if own else None
            elif own and (entry := from_status(status)):
                timed_entries.append(
                    (entry, _seconds(datetime.fromisoformat(fields["created_at"])))
                )
        others = {entry.pull for entry, _ in timed_entries if isinstance(entry, HeadSeen)} - {
            number
        }
        return Log(timed_entries, required, self._still_at(commit, others))

    def _statuses(self, commit: str) -> list[Any]:
        """List a commit's statuses. Deciding on a list that lags would repeat or undo a write."""
        listed = list(self._client.get_all(f"commits/{commit}/statuses"))
        last = self._client.last_status_ids.get(commit)
        if last is not None and all(status["id"] != last for status in listed):
            raise TransientError(f"it does not list a status that was just set on {commit[:7]}")
        return listed

    def _still_at(self, commit: str, numbers: Iterable[int]) -> frozenset[int]:
        pulls = [self._client.find(partial(self._pull, number)) for number in numbers]
        return frozenset(
            pull.number for pull in pulls if pull and pull.open and pull.head == commit
        )

    def _dead_runs(self, snapshot: Snapshot) -> frozenset[int]:
        run = snapshot.deciding_run
        if run is None or run.run == self._run:
            return frozenset()
        if not isinstance(run, RunStarted) and run.run != snapshot.report_comment.metadata.awaiting:
            return frozenset()
        status = self._client.find(lambda: self._repo.get_workflow_run(run.run).status)
        return frozenset({run.run} if status in (None, "completed") else ())


def _event(event: RawIssueEvent) -> IssueEvent:
    # PyGithub asks again for each attribute that an event lacks.
    label = event.label if event.event in ("labeled", "unlabeled") else None
    return IssueEvent(
        id=event.id,
        kind=event.event,
        actor=login_of(event.actor),
        at=_seconds(event.created_at),
        label=label.name.lower() if label else None,
        commit=event.commit_id if event.event == "head_ref_force_pushed" else None,
    )


def login_of(user: NamedUser | Organization | None) -> str:
    """Return a user's login, or GitHub's name for a deleted account."""
    return user.login if user else "ghost"


def _seconds(moment: datetime) -> int:
    return int(moment.timestamp())
