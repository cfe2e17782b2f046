"""The project's own CI: workflows with jobs and logs, as they run on a commit.

    tests = hub.ci(pull, {"linux": PASS, "mac": failing("test_sum"), "windows": PENDING})
    hub.finish(tests, {"windows": PASS})
    hub.finish(tests, {"mac": PASS})  # A job that has ended runs again.

A workflow's end queues its event. A job's end queues none.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    conclusion: str | None
    output: str = ""


PASS, PENDING, SKIPPED = Outcome("success"), Outcome(None), Outcome("skipped")
CANCELLED = Outcome("cancelled")


def failing(*tests):
    """pytest's output for these failed tests."""
    lines = [f"FAILED tests/test_it.py::{test} - AssertionError" for test in tests]
    return Outcome("failure", "\n".join([*lines, f"== {len(tests)} failed, 90 passed in TIME =="]))


@dataclass
class Job:
    id: int
    name: str
    outcome: Outcome
    started: int
    ended: int | None = None

    def log(self, stamp):
        output = self.outcome.output.replace("TIME", f"{self.id % 97}.5s")
        lines = ["##[group]Run pytest", "pytest", "##[endgroup]", *output.split("\n")]
        lines += ["##[error]Process completed with exit code 1.", "Cleaning up orphan processes"]
        return "\ufeff" + "".join(f"{stamp[:-1]}.1234567Z {line}\n" for line in lines)


@dataclass
class Suite:
    id: int
    commit: str
    workflow: str | None
    """None for another service's."""
    event: str
    branch: str
    owner: str
    at: int
    jobs: list = field(default_factory=list)
    forced_conclusion: str | None = None

    @property
    def conclusion(self):
        latest = {job.name: job.outcome.conclusion for job in self.jobs}.values()
        if self.forced_conclusion or not latest:
            return self.forced_conclusion
        return next(
            each for each in (None, "failure", "cancelled", "success", "skipped") if each in latest
        )
