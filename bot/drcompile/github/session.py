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
    line: GitHubClient
    reader: Reader
    trunk: str
    """The commit of the default branch that the settings come from."""
    policy: Policy

    @property
    def job(self) -> JobContext:
        """One that brings nothing to a pull request, and starts no run."""
        runner = self.runner
        return JobContext(
            runner.run, runner.attempt, runner.run_url, runner.repository_url, self.policy
        )

    def at(self, trunk: str) -> "Session":
        """With the settings of that commit of the default branch."""
        policy = self.reader.contents.policy(trunk, self.policy.variable)
        return replace(self, trunk=trunk, policy=policy)


def open_session(runner: Runner, line: GitHubClient) -> Session:
    reader = Reader(line, runner.run)
    trunk = reader.trunk()
    return Session(runner, line, reader, trunk, reader.contents.policy(trunk, runner.mode))
