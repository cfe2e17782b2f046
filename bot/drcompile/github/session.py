"""What a job with a write token works with."""

from dataclasses import dataclass

from drcompile.gate.policy import Policy, read_policy
from drcompile.gate.steps import Job
from drcompile.github.connection import Connection
from drcompile.github.reader import Reader
from drcompile.github.runner import Runner


@dataclass(frozen=True)
class Session:
    runner: Runner
    line: Connection
    reader: Reader
    trunk: str
    """The commit of the default branch that the settings come from."""
    policy: Policy

    @property
    def job(self) -> Job:
        """One that brings nothing to a pull request, and starts no run."""
        return Job(self.runner.run, self.runner.attempt, self.runner.run_url, self.policy)


def open_session(runner: Runner, line: Connection) -> Session:
    reader = Reader(line, runner.run)
    trunk = reader.trunk()
    return Session(runner, line, reader, trunk, read_policy(reader.pyproject(trunk), runner.mode))
