"""The context of a job that has a write token."""

from dataclasses import dataclass, replace
from functools import cached_property

from drcompile.gate.policy import Policy
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.github.actions.runner import Runner
from drcompile.github.api.client import GitHubClient
from drcompile.github.api.reader import Reader


@dataclass(frozen=True)
class Session:
    """A job's runner, its access to GitHub, and the settings that it works under."""

    runner: Runner
    client: GitHubClient
    reader: Reader
    variable: str
    """The value of DRCOMPILE_MODE."""
    pinned_sha: str | None = None

    @property
    def default_branch_sha(self) -> str:
        """The commit that the settings come from: by default, the first tip that the job read."""
        return self.pinned_sha or self.reader.repository.tip

    @cached_property
    def policy(self) -> Policy:
        return self.reader.contents.policy(self.default_branch_sha, self.variable)

    @property
    def job(self) -> JobContext:
        """A job context with no command and no result, which starts no run."""
        runner = self.runner
        return JobContext(
            runner.run, runner.attempt, runner.run_url, runner.repository_url, self.policy
        )

    def at(self, default_branch_sha: str) -> "Session":
        """Return this session with the settings of that commit of the default branch."""
        return replace(self, pinned_sha=default_branch_sha)


def open_session(runner: Runner, client: GitHubClient) -> Session:
    """Start a session. It makes no request, since reading a pull request brings the settings."""
    return Session(runner, client, Reader(client, runner.run, runner.directory), runner.mode)
