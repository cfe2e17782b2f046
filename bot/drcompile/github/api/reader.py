"""Reads a pull request's state from GitHub."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from github.IssueEvent import IssueEvent as RawIssueEvent
from github.NamedUser import NamedUser
from github.Organization import Organization

from drcompile import watched_paths
from drcompile.errors import UserError
from drcompile.gate.policy import ROLES, Role
from drcompile.gate.stale_statuses import OpenPull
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
from drcompile.github.api import queries
from drcompile.github.api.client import GitHubClient, PermanentError, TransientError
from drcompile.github.api.contents import Contents
from drcompile.github.api.queries import MergedPull, PullRead, Repository

# GitHub lists no more of a comparison's files, and does not say that it stopped.
_MAX_FILES = 300


class Reader:
    """One job's reads. It caches only roles, comparisons, events and the contents of commits."""

    def __init__(self, client: GitHubClient, run: int, directory: str) -> None:
        self._client, self._repo, self._run = client, client.repo, run
        self.contents = Contents(client, directory)
        self.last_default_branch_sha: str | None = None
        """The tip of the default branch, as the newest snapshot found it."""
        self.missing_labels: list[str] = []
        """The gate's labels that the repository lacked when its pull requests were last listed."""
        self.includes_checks = False
        """Whether reading a pull request brings its checks too, which needs more rights."""
        self.stacked_on: dict[int, list[int]] = {}
        """The pull requests whose base is each one's branch, known from its second read on."""
        self._checks: dict[str, Any] = {}
        self._branches: dict[int, str] = {}
        self._merged_from = cache(self._read_merged_from)
        self._first_repository: Repository | None = None
        self._roles: dict[str, Role] = {}
        self._comparisons: dict[tuple[str, str], Comparison] = {}
        self._events: dict[int, dict[str, IssueEvent]] = {}

    @property
    def repository(self) -> Repository:
        """The repository, as the job's first query found it."""
        return self._first_repository or self._query(queries.REPOSITORY)[0]

    @property
    def bot(self) -> str:
        return self.repository.bot

    def _query(self, query: str, **variables: object) -> tuple[Repository, Any]:
        answer = self._client.query(query, **variables)
        repository = queries.repository_of(answer, self._client.is_app)
        self._first_repository = self._first_repository or repository
        if repository.pyproject is not None:
            self.contents.remember_pyproject(repository.tip, repository.pyproject)
        return repository, answer["repository"]

    def snapshot(
        self, number: int, commits: Collection[str] = (), for_command: bool = False
    ) -> Snapshot:
        """Read a pull request, with the logs of its head and of `commits`."""
        return self.complete(self._read_pull(number), commits, for_command)

    def complete(
        self, read: PullRead, commits: Collection[str] = (), for_command: bool = False
    ) -> Snapshot:
        """Read the rest of a snapshot, for a pull request that has just been queried."""
        # Labels and comments are read before the log. Jobs write in the opposite order, so whatever
        # a label or a comment reflects is in the log by the time that is read.
        pull, comments = read.pull, read.comments
        with_events = for_command or not pull.labels.isdisjoint((RUN_LABEL, OVERRIDE_LABEL))
        events = self._events_of(read) if with_events else []
        if comments is None:
            comments = self._client.retry(lambda: self.comments(pull.number))
        snapshot = replace(self._under_settings(read), events=events, comments=comments)
        snapshot = self._with_logs(snapshot, commits)
        if not with_events and _overriders(snapshot):
            snapshot = self._with_logs(replace(snapshot, events=self._events_of(read)), commits)
        if dead := self._dead_runs(snapshot):
            # It may have reported, and ended, since the log was read.
            comments = self._client.retry(lambda: self.comments(pull.number))
            snapshot = replace(snapshot, comments=comments, dead_runs=dead)
            snapshot = self._with_logs(snapshot, commits)
        label_events = [snapshot.label_event(label) for label in (RUN_LABEL, OVERRIDE_LABEL)]
        actors = {event.actor for event in label_events if event} - {self.bot}
        rechecks = self.contents.policy(snapshot.default_branch_sha).rechecks_overrides
        logins = actors | _overriders(snapshot) if rechecks else actors
        snapshot = replace(snapshot, roles={login: self.role(login) for login in logins})
        label = label_events[1]
        return (
            self.with_workflow_start_times(snapshot, label.at)
            if label and label.actor in actors
            else snapshot
        )

    def _with_logs(self, snapshot: Snapshot, commits: Collection[str]) -> Snapshot:
        pull, metadata = snapshot.pull, snapshot.report_comment.metadata
        named = metadata.overridden, metadata.measuring, metadata.merging
        wanted = set(filter(None, [pull.head, *commits, *named]))
        logs = {commit: self.log(commit, pull.number) for commit in sorted(wanted)}
        sources = replace(snapshot, logs=logs).reuse_sources - wanted
        logs |= {commit: self.log(commit, pull.number) for commit in sorted(sources)}
        return replace(snapshot, logs=logs)

    def _under_settings(self, read: PullRead) -> Snapshot:
        """Start a snapshot with fresh settings, so that a slow job cannot undo a change to them."""
        pull, default_branch_sha = read.pull, read.default_branch_sha
        self.last_default_branch_sha = default_branch_sha
        policy = self.contents.policy(default_branch_sha)
        comparison, file_check = self.comparison(read.target, pull.head), FileListCheck()
        skipped = watched_paths.skips(policy.settings, pull.base_branch)
        has_paths = all(each.paths is not None for each in policy.settings.each())
        if pull.open and has_paths and not (policy.problem or skipped):
            if comparison.files is None and comparison.merge_base:
                files = self.contents.changed_files(comparison.merge_base, pull.head)
                comparison = replace(comparison, files=files)
            if not watched_paths.any_watches(policy.settings, comparison.files):
                file_check = self.contents.check_file_lists(default_branch_sha, comparison)
        watched = watched_paths.any_watches(policy.settings, comparison.files) or file_check.watched
        if pull.open and watched and not skipped and (parent := self._squashed(read, comparison)):
            comparison = Comparison(comparison.target, None, None, squashed_parent=parent)
        digest = BROKEN if policy.problem else policy.digest
        snapshot = Snapshot(self.bot, pull, comparison, default_branch_sha, digest, {})
        return replace(snapshot, file_check=file_check, default_branch=self.default_branch)

    def _squashed(self, read: PullRead, comparison: Comparison) -> int | None:
        """Find a pull request that was merged as new commits, while head has its old ones."""
        if (merge_base := comparison.merge_base) is None:
            return None

        def in_merge_base(commit: str) -> bool:
            return self.comparison(commit, merge_base).merge_base == commit

        former = self._merged_from(read.former_base) if read.former_base else []
        for parent in dict.fromkeys([*former, *read.shares_commits_with]):
            if parent.base_branch == read.pull.base_branch and not in_merge_base(
                parent.merge_commit
            ):
                shared = self.comparison(parent.head, read.pull.head).merge_base
                if shared and not in_merge_base(shared):
                    return parent.number
        return None

    def _read_merged_from(self, branch: str) -> list[MergedPull]:
        answer = self._client.query(queries.MERGED_FROM_BRANCH, branch=branch)
        return queries.merged_pulls_of(answer["repository"]["pullRequests"]["nodes"])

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

    def _read_pull(self, number: int) -> PullRead:
        branch, checks = self._branches.get(number), self.includes_checks
        variables = {"number": number, "branch": branch, "hasBranch": bool(branch)}
        try:
            repository, answer = self._query(queries.PULL, **variables, checks=checks)
        except UserError:
            if not checks:
                raise
            self.includes_checks = False  # They must not cost the status.
            return self._read_pull(number)
        if branch:
            above = answer["above"]["nodes"]
            self.stacked_on[number] = [each["number"] for each in above]
            own = (each for each in above if not each["isCrossRepository"])
            self._branches |= {each["number"]: each["headRefName"] for each in own}
        for node in answer["pullRequest"]["checked"]["nodes"] if checks else ():
            self._checks = {node["commit"]["oid"]: {**node, "unstable": answer["unstable"]}}
        return self._noted(queries.pull_read_of(answer["pullRequest"], repository))

    def _noted(self, read: PullRead) -> PullRead:
        if not read.pull.fork and read.pull.head_branch != self.default_branch:
            self._branches[read.pull.number] = read.pull.head_branch
        return read

    def take_checks(self, commit: str) -> Any:
        """Return a commit's checks if the last read of a pull request brought them, only once."""
        return self._checks.pop(commit, None)

    def pull(self, number: int) -> Pull | None:
        """Return a pull request without its log, or None if there is no such one."""
        read = self._client.find(partial(self._read_pull, number))
        return read.pull if read else None

    def pulls_of_branch(self, branch: str) -> list[Pull]:
        """Return the pull requests from one of the repository's own branches, in any state."""
        return [read.pull for read in self.pulls_from(self._client.owner, branch, states=None)]

    def pulls_from(
        self, owner: str, branch: str, states: Sequence[str] | None = ("OPEN",)
    ) -> list[PullRead]:
        """Query the pull requests from a branch, in the order of their numbers."""
        reads: list[PullRead] = []
        after, more = None, True
        while more:
            repository, answer = self._query(
                queries.PULLS_FROM_BRANCH, branch=branch, states=states, after=after
            )
            page = answer["pullRequests"]
            reads += (queries.pull_read_of(node, repository) for node in page["nodes"])
            after, more = page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"]
        own = (self._noted(read) for read in reads if read.head_owner == owner)
        return sorted(own, key=lambda read: read.pull.number)

    def open_pulls(self, page_size: int, default_url: str) -> Iterator[OpenPull]:
        """Yield the open pull requests with their statuses, most recently updated first."""
        after, more = None, True
        while more:
            answer = self._client.query(queries.OPEN_PULLS, size=page_size, after=after)
            self.missing_labels = queries.missing_labels_of(answer)
            page = answer["repository"]["pullRequests"]
            yield from (queries.open_pull_of(node, default_url) for node in page["nodes"])
            after, more = page["pageInfo"]["endCursor"], page["pageInfo"]["hasNextPage"]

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
        return self._query(queries.REPOSITORY)[0].tip

    @property
    def default_branch(self) -> str:
        return self.repository.default_branch

    def tip(self, branch: str) -> str | None:
        """Return the commit at the tip of a branch, or None if there is no such branch."""
        return self._client.find(lambda: self._tip(branch))

    def queue_refs(self) -> dict[str, str]:
        """The merge queue's branches, by commit."""
        refs = self._client.retry(
            lambda: list(self._repo.get_git_matching_refs("heads/gh-readonly-queue/"))
        )
        return {ref.object.sha: ref.ref for ref in refs}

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
        if not answer:
            return Comparison(target, None, None)
        commit = answer["merge_base_commit"]
        merge_base, tree = commit["sha"], commit["commit"]["tree"]["sha"]
        files = first.get("files")
        if files is None or len(files) >= _MAX_FILES:
            return Comparison(target, merge_base, None, tree)
        names = [
            file[key] for file in files for key in ("filename", "previous_filename") if key in file
        ]
        return Comparison(target, merge_base, tuple(names), tree)

    def _compare_page(self, target: str, head: str, page: int) -> dict[str, Any]:
        """Return one page of a comparison. Empty if the diff is too big, which no retry fixes."""
        try:
            return dict(self._client.get(f"compare/{target}...{head}", per_page=1, page=page))
        except (PermanentError, TransientError) as error:
            refused = isinstance(error, PermanentError) and error.status == 422
            if not refused and "taking too long" not in error.reason:
                raise
            return {}

    def _events_of(self, read: PullRead) -> list[IssueEvent]:
        """Return a pull request's events. The log stores their numbers, which only REST gives."""
        number = read.pull.number
        known = self._events.get(number)
        if known is None or read.newest_event not in (None, *known):
            listed = self._client.retry(lambda: list(self._repo.get_issue(number).get_events()))
            known = self._events[number] = {event.node_id: _event(event) for event in listed}
        return sorted(known.values(), key=lambda event: event.id)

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
        pulls = filter(None, map(self.pull, numbers))
        return frozenset(pull.number for pull in pulls if pull.open and pull.head == commit)

    def _dead_runs(self, snapshot: Snapshot) -> frozenset[int]:
        """Ask after the runs that head waits for or could reuse, and return those that are over."""
        runs = [snapshot.deciding_run]
        if source := snapshot.same_trees_commit:
            entries = snapshot.logs[source].entries
            runs.append(gate_state.run_of_trees(entries, snapshot.trees, snapshot.settings))
        awaiting = snapshot.report_comment.metadata.awaiting
        due = {
            run.run for run in runs if run and (isinstance(run, RunStarted) or run.run == awaiting)
        }
        return frozenset(filter(self._has_ended, due - {self._run}))

    def _has_ended(self, run: int) -> bool:
        status = self._client.find(lambda: self._repo.get_workflow_run(run).status)
        return status in (None, "completed")


def _overriders(snapshot: Snapshot) -> set[str]:
    """Return who gave the overrides that are live in any of the snapshot's logs."""
    return {
        override.by
        for log in snapshot.logs.values()
        for override in gate_state.live_overrides(log.entries, snapshot.pull.number)
    }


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
