"""What a job with a write token works with."""

from dataclasses import dataclass, replace

from drcompile.gate.policy import Policy
from drcompile.gate.reconcile.inputs import JobContext
from drcompile.github.actions.runner import Runner
from drcompile.github.api.client import GitHubClient
from drcompile.github.api.reader import Reader


@dataclass(frozen=True)
class Session:
    runner: Runner
    client: GitHubClient
    reader: Reader
    default_branch_sha: str
    """The commit of the default branch that the settings come from."""
    policy: Policy

    @property
    def job(self) -> JobContext:
        """One that brings nothing to a pull request, and starts no run."""
        runner = self.runner
        return JobContext(
            runner.run, runner.attempt, runner.run_url, runner.repository_url, self.policy
        )

    def at(self, default_branch_sha: str) -> "Session":
        """With the settings of that commit of the default branch."""
        policy = self.reader.contents.policy(default_branch_sha, self.policy.variable)
        return replace(self, default_branch_sha=default_branch_sha, policy=policy)


def open_session(runner: Runner, client: GitHubClient) -> Session:
    reader = Reader(client, runner.run)
    default_branch_sha = reader.default_branch_tip()
    return Session(
        runner,
        client,
        reader,
        default_branch_sha,
        reader.contents.policy(default_branch_sha, runner.mode),
    )
