"""The context of a job that has a write token."""

from dataclasses import dataclass, replace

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
    default_branch_sha: str
    """The commit of the default branch that the settings come from."""
    policy: Policy

    @property
    def job(self) -> JobContext:
        """A job context with no command and no result, which starts no run."""
        runner = self.runner
        return JobContext(
            runner.run, runner.attempt, runner.run_url, runner.repository_url, self.policy
        )

    def at(self, default_branch_sha: str) -> "Session":
        """Return this session with the settings of that commit of the default branch."""
        policy = self.reader.contents.policy(default_branch_sha, self.policy.variable)
        return replace(self, default_branch_sha=default_branch_sha, policy=policy)


def open_session(runner: Runner, client: GitHubClient) -> Session:
    """Start a session with the settings at the tip of the default branch."""
    reader = Reader(client, runner.run)
    default_branch_sha = reader.default_branch_tip()
    return Session(
        runner,
        client,
        reader,
        default_branch_sha,
        reader.contents.policy(default_branch_sha, runner.mode),
    )
