"""What a job brings to a pull request, and the writes that the gate asks of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from drcompile.formats.report import Report
from drcompile.gate import fold, sticky
from drcompile.gate.facts import Fact, Finished, Status, note
from drcompile.gate.policy import Policy
from drcompile.gate.sizes import Sizes
from drcompile.gate.snapshot import Snapshot, first_with_key
from drcompile.render.context import Context
from drcompile.render.totals import Totals


@dataclass(frozen=True)
class Order:
    """A command that has been allowed, and pinned to what it was given for."""

    head: str
    subject: str
    by: str
    at: int
    source: str
    reason: str | None = None
    merge: bool = False
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delivery:
    """A finished run."""

    head: str
    fact: Finished
    sizes: Sizes
    totals: Totals
    report: Report | None
    """None if it cannot be rendered."""
    context: Context

    def tells_of(self, fact: Fact | None) -> bool:
        """A re-run of the report job alone delivers the first attempt's result again."""
        if not isinstance(fact, Finished):
            return False
        return (
            fact.model_copy(update={"attempt": self.fact.attempt, "url": self.fact.url})
            == self.fact
        )


@dataclass(frozen=True)
class Attempt:
    """What GitHub made of a merge."""

    accepted: bool
    text: str
    auto_merge: bool = False
    """It was left to GitHub's auto-merge."""
    retry: bool = False
    """GitHub refused it because it has yet to take in a new status or base."""


@dataclass(frozen=True)
class Job:
    run: int
    attempt: int
    url: str
    repository_url: str
    policy: Policy
    may_start: bool = False
    order: Order | None = None
    delivery: Delivery | None = None
    commits: frozenset[str] = frozenset()
    """Commits other than head whose status this job must leave right."""
    merges: Mapping[str, Attempt] = field(default_factory=dict)
    """The merges that this job has tried, by the source of the request."""
    replies: Mapping[str, str] = field(default_factory=dict)
    """Comments that this job is to leave, by key."""


@dataclass(frozen=True)
class Append:
    commit: str
    fact: Fact
    late: bool = False
    """It closes a matter, so it waits for the reply: a job that dies between leaves both to do."""


@dataclass(frozen=True)
class Publish:
    commit: str
    status: Status


@dataclass(frozen=True)
class Post:
    """Create the comment with this key, or edit the one that has `id`."""

    key: str
    body: str
    id: int | None = None


@dataclass(frozen=True)
class Delete:
    id: int


@dataclass(frozen=True)
class Label:
    name: str
    on: bool


@dataclass(frozen=True)
class Merge:
    commit: str
    source: str


@dataclass(frozen=True)
class StopAutoMerge:
    pass


Step = Append | Publish | Post | Delete | Label | StopAutoMerge


@dataclass
class Draft:
    """Steps so far, and the logs as they will be once those are taken."""

    snapshot: Snapshot
    job: Job
    steps: list[Step] = field(default_factory=list)

    @property
    def head(self) -> str:
        return self.snapshot.pull.head

    @property
    def commits(self) -> list[str]:
        return [self.head, *sorted(self.job.commits - {self.head})]

    @property
    def order(self) -> Order | None:
        """The command, while what it was given for still stands."""
        order = self.job.order
        current = order and (order.head, order.subject) == (self.head, self.snapshot.subject)
        return order if current else None

    def log(self, commit: str) -> list[Fact]:
        new = [s.fact for s in self.steps if isinstance(s, Append) and s.commit == commit]
        return [*self.snapshot.logs[commit].facts, *new]

    def verdict(self, commit: str | None = None) -> fold.Verdict | None:
        return fold.verdict(self.log(commit or self.head), self.snapshot.pull.number)

    def required(self, commit: str) -> Status | None:
        """A pull request that has left a commit has no say in it while others still have it."""
        pull, others = self.snapshot.pull, self.snapshot.logs[commit].shared_with
        left = commit != self.head or not pull.open
        pulls = others if others and left else {pull.number, *others}
        return fold.required(self.log(commit), pulls, self.job.policy)

    def result_is_coming(self) -> bool:
        """Whether another job has logged head's result, and is about to put it in the comment."""
        verdict = self.verdict()
        if verdict is None or not isinstance(verdict.fact, Finished):
            return False
        run = verdict.fact.run
        awaited = run == self.snapshot.sticky.memory.awaiting
        return awaited and run != self.job.run and run not in self.snapshot.dead_runs

    def append(
        self, commit: str, kind: type[Fact], text: str, *, late: bool = False, **fields: Any
    ) -> None:
        here = {"url": self.job.url, "pull": self.snapshot.pull.number}
        values = here | {"subject": self.snapshot.subject} | fields | {"text": note(text)}
        self.steps.append(Append(commit, kind.model_validate(values), late))

    def reply(self, key: str, text: str) -> None:
        """Say it once, however many jobs find reason to."""
        if first_with_key(self.snapshot.comments, key) is None:
            self.steps.append(Post(key, f"{sticky.marker(key)}\n{text}"))

    def write(self, key: str, body: str) -> None:
        """Keep one comment with this key, and keep it saying this."""
        old = next((c for c in self.snapshot.comments if sticky.key_of(c.body) == key), None)
        if old is None or old.body.strip() != body.strip():
            self.steps.append(Post(key, body, old.id if old else None))
