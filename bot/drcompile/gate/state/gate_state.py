"""From a commit's log to its verdict, and from verdicts to the required status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from drcompile.gate.policy import Policy
from drcompile.gate.state.log import (
    HeadSeen,
    LogEntry,
    OverrideGranted,
    OverrideRevoked,
    RunFinished,
    RunStarted,
    Status,
    StatusState,
)
from drcompile.gate.state.status_data import StatusData, status_with_data

GatePhase = Literal["blocked", "error", "waiting", "running", "pass", "exempt"]

_STATES: dict[GatePhase, StatusState] = {
    "blocked": "failure",
    "error": "error",
    "waiting": "pending",
    "running": "pending",
    "pass": "success",
    "exempt": "success",
}
_UNMEASURED: dict[str, GatePhase] = {"run": "waiting", "nothing": "exempt", "impossible": "error"}
_WORST_FIRST = ("failure", "error", "pending", "success")


@dataclass(frozen=True)
class GateState:
    stage: GatePhase
    fact: HeadSeen | RunStarted | RunFinished
    """The fact that decides the stage."""
    seen: HeadSeen
    override: OverrideGranted | None = None

    @property
    def state(self) -> StatusState:
        return "success" if self.override else _STATES[self.stage]

    @property
    def shown(self) -> LogEntry:
        """What the status says. A commit that is green by itself owes nothing to an override."""
        return self.override if self.override and _STATES[self.stage] != "success" else self.fact


def state_of(log: Sequence[LogEntry], pull: int) -> GateState | None:
    """None if the bot never saw the commit on this pull request. `log` is oldest first."""
    seen = last_seen(log, pull)
    if seen is None:
        return None
    overrides = [
        each
        for each in live_overrides(log, pull)
        if each.subject == seen.subject and each.settings in ("", seen.settings)
    ]
    override = overrides[-1] if overrides else None
    run = deciding_run(log, seen.subject, seen.settings)
    if run is None:
        return GateState(_UNMEASURED[seen.need], seen, seen, override)
    return GateState("running" if isinstance(run, RunStarted) else run.outcome, run, seen, override)


def last_seen(log: Sequence[LogEntry], pull: int) -> HeadSeen | None:
    return next((f for f in reversed(log) if isinstance(f, HeadSeen) and f.pull == pull), None)


def runs_of(log: Sequence[LogEntry], subject: str) -> list[RunStarted | RunFinished]:
    return [f for f in log if isinstance(f, RunStarted | RunFinished) and f.subject == subject]


def deciding_run(
    log: Sequence[LogEntry], subject: str, settings: str
) -> RunStarted | RunFinished | None:
    """The first conclusive result under these settings, else the newest run's own state.

    So measuring again never replaces a result, and a slow old run never replaces a newer one.
    Runs count whichever pull request started them: reopening is no second roll either.
    Empty `settings` stand for those of the newest run.
    """
    current: RunStarted | RunFinished | None = None
    conclusive: dict[str, RunFinished] = {}
    for fact in runs_of(log, subject):
        if settings not in ("", fact.settings):
            continue
        if isinstance(fact, RunFinished):
            if fact.outcome != "error":
                conclusive.setdefault(fact.settings, fact)
            if current is None or (fact.run == current.run and fact.attempt >= current.attempt):
                current = fact
        elif not (
            # Two events at once start two runs. The second finds this out and stands down.
            isinstance(current, RunStarted)
            and current.settings == fact.settings
            and current.run != fact.run
        ):
            current = fact
    return current and conclusive.get(current.settings, current)


def live_overrides(log: Sequence[LogEntry], pull: int) -> list[OverrideGranted]:
    withdrawn = {fact.source for fact in log if isinstance(fact, OverrideRevoked)}
    return [
        fact
        for fact in log
        if isinstance(fact, OverrideGranted) and fact.pull == pull and fact.source not in withdrawn
    ]


def required_status(log: Sequence[LogEntry], pulls: Iterable[int], policy: Policy) -> Status | None:
    """A status belongs to a commit, so pull requests that share one get the worst verdict."""
    verdicts = {pull: found for pull in sorted(pulls) if (found := state_of(log, pull))}
    if not verdicts:
        return None
    pull = min(verdicts, key=lambda each: _WORST_FIRST.index(verdicts[each].state))
    worst = verdicts[pull]
    text = f"#{pull}: {worst.shown.text}" if len(verdicts) > 1 else worst.shown.text
    # One of them may not have been looked at since the settings changed.
    policies = {each.seen.policy for each in verdicts.values()}
    stamp = StatusData(
        state=worst.state,
        running=any(each.stage == "running" for each in verdicts.values()),
        policy=policies.pop() if len(policies) == 1 else "",
        pulls=frozenset(verdicts),
        branches=frozenset(each.seen.branch for each in verdicts.values()) - {""},
        overridden=frozenset(number for number, each in verdicts.items() if each.override),
    )
    return status_with_data(stamp, text, worst.shown.url, policy)
