"""Reads a pull request's other checks, and the evidence about those that failed."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from drcompile.errors import UserError
from drcompile.gate.merge_bot import classify, job_log
from drcompile.gate.merge_bot.job_log import LogErrors
from drcompile.gate.policy import at_least
from drcompile.gate.state.snapshot import Snapshot
from drcompile.github.actions.runner import log
from drcompile.github.api import check_queries
from drcompile.github.api.client import GitHubClient, PermanentError
from drcompile.github.api.reader import Reader
from drcompile.models.checks import LogFinding, OtherChecks, TrunkCommit

MAX_LOGS, MAX_LOG_BYTES = 40, 32 * 2**20
# The gate's own statuses come first, so this share of the hourly limit is left to them.
_RESERVE = 0.25


class CheckReader:
    """Reads checks afresh each time. Logs and trunk's results are read once."""

    def __init__(self, client: GitHubClient, reader: Reader) -> None:
        self._client, self._reader, self._logs_read = client, reader, 0
        self._errors, self._trunk = cache(self._read_errors), cache(self._read_trunk)

    def read(self, snapshot: Snapshot) -> OtherChecks:
        """Sort head's other checks. A failure to read them is in the result."""
        try:
            repository = self._head(snapshot.pull.head)
            checks = check_queries.checks_of(repository["commit"])
            issues = classify.quarantined(
                checks,
                check_queries.quarantines_of(repository),
                lambda login: at_least(self._reader.role(login), "write"),
            )
            trunk = snapshot.stack.trunk if snapshot.stack else snapshot.pull.base_branch
            evidence = _Evidence(
                snapshot.report_comment.metadata.logs,
                self._errors,
                lambda: self._merge_base(snapshot),
                partial(self._trunk, f"refs/heads/{trunk}", check_queries.RECENT_COMMITS, trunk),
            )
            failures = classify.classify(checks, issues, evidence)
        except UserError as error:
            return OtherChecks(**why_unread(error))
        return OtherChecks(checks, failures, frozenset(issues), evidence.findings)

    def _head(self, commit: str) -> Any:
        """Read every page of a commit's suites, and of their runs."""
        query = partial(self._client.query, check_queries.HEAD, commit=commit)
        repository = self._reader.take_checks(commit) or query()["repository"]
        if not (suites := (repository["commit"] or {}).get("checkSuites")):
            raise PermanentError(403, "The token has no permission to list them")
        self._reader.includes_checks = True
        _add_pages(suites, lambda after: query(after=after)["repository"]["commit"]["checkSuites"])
        for suite in suites["nodes"]:
            _add_pages(suite["checkRuns"], partial(self._more_runs, suite["id"]))
        return repository

    def _more_runs(self, suite: str, after: str) -> Any:
        ask = partial(self._client.graphql, check_queries.MORE_RUNS, suite=suite, after=after)
        return self._client.retry(ask)["node"]["checkRuns"]

    def _merge_base(self, snapshot: Snapshot) -> TrunkCommit | None:
        """Read the merge base of the whole stack, since only trunk's commits have its results."""
        stack, commit = snapshot.stack, snapshot.comparison.merge_base
        if stack and stack.commits:
            commit = stack.commits[0].parent
        elif stack:
            tip = self._reader.tip(stack.trunk)
            commit = self._reader.comparison(tip, snapshot.pull.head).merge_base
        return next(iter(self._trunk(commit, 1, None)), None) if commit else None

    def _read_trunk(self, revision: str, commits: int, branch: str | None) -> list[TrunkCommit]:
        try:
            answer = self._client.query(check_queries.TRUNK, revision=revision, commits=commits)
        except UserError as error:
            log(f"Could not read trunk's checks, so failures count as new. {error}", "warning")
            return []
        return check_queries.trunk_commits_of(answer, branch)

    def _read_errors(self, job: int) -> LogErrors | None:
        """Read a job's log. None if it is to be tried again by a later job."""
        self._logs_read += 1
        if self._logs_read > MAX_LOGS or self._client.spare_requests(_RESERVE) <= 0:
            return None
        download = partial(self._client.download, f"actions/jobs/{job}/logs", MAX_LOG_BYTES)
        try:
            data = self._client.retry(download)
        except UserError as error:
            log(f"Could not read the log of job {job}. {error}", "warning")
            return None
        return job_log.errors_in((data or b"").decode(errors="replace"))


def why_unread(error: UserError) -> dict[str, Any]:
    """The fields that say why something could not be read."""
    if isinstance(error, PermanentError):
        return {"unread": error.reason, "lacks_permission": error.lacks_permission}
    return {"unread": "GitHub keeps failing"}


def _add_pages(connection: Any, read: Callable[[str], Any]) -> None:
    page = connection
    while page["pageInfo"]["hasNextPage"]:
        page = read(page["pageInfo"]["endCursor"])
        connection["nodes"] += page["nodes"]


class _Evidence:
    """Answers from the comment's findings where it can, and notes those that are still needed."""

    def __init__(
        self,
        known: Mapping[int, LogFinding],
        errors: Callable[[int], LogErrors | None],
        merge_base: Callable[[], TrunkCommit | None],
        recent: Callable[[], Sequence[TrunkCommit]],
    ) -> None:
        self._known, self._errors = known, errors
        self.merge_base, self.recent = cache(merge_base), recent
        self.findings: dict[int, LogFinding] = {}

    def error_of(self, job: int) -> str:
        finding = self._finding(job)
        return finding.error if finding else ""

    def fail_alike(self, job: int, on_trunk: int) -> bool | None:
        if (finding := self._finding(job)) is None:
            return None
        if on_trunk not in finding.alike:
            own = self._errors(job)
            other = self._errors(on_trunk) if own and own.lines else own
            if own is None or other is None:
                return None
            recent = dict([*finding.alike.items()][-10:])
            alike = recent | {on_trunk: own.are_all_in(other)}
            finding = self.findings[job] = finding.model_copy(update={"alike": alike})
        return finding.alike[on_trunk]

    def _finding(self, job: int) -> LogFinding | None:
        finding = self.findings.get(job) or self._known.get(job)
        if finding is None and (errors := self._errors(job)):
            finding = LogFinding(error=errors.example)
        if finding:
            self.findings[job] = finding
        return finding
