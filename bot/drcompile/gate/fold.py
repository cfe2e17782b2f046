"""From a commit's log to its verdict, and from verdicts to the required status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from drcompile.gate.facts import (
    REQUIRED,
    Fact,
    Finished,
    Override,
    Seen,
    Started,
    State,
    Status,
    Withdrawn,
    fit,
)
from drcompile.gate.policy import Mode
from drcompile.render import messages

Stage = Literal["blocked", "error", "waiting", "running", "pass", "exempt"]

_STATES: dict[Stage, State] = {
    "blocked": "failure",
    "error": "error",
    "waiting": "pending",
    "running": "pending",
    "pass": "success",
    "exempt": "success",
}
_UNMEASURED: dict[str, Stage] = {"run": "waiting", "nothing": "exempt", "impossible": "error"}
_WORST_FIRST = ("failure", "error", "pending", "success")


@dataclass(frozen=True)
class Verdict:
    stage: Stage
    fact: Seen | Started | Finished
    """The fact that decides the stage."""
    override: Override | None = None

    @property
    def state(self) -> State:
        return "success" if self.override else _STATES[self.stage]

    @property
    def shown(self) -> Fact:
        """What the status says. A commit that is green by itself owes nothing to an override."""
        return self.override if self.override and _STATES[self.stage] != "success" else self.fact


def verdict(log: Sequence[Fact], pull: int) -> Verdict | None:
    """None if the bot never saw the commit on this pull request. `log` is oldest first."""
    seen = [fact for fact in log if isinstance(fact, Seen) and fact.pull == pull]
    if not seen:
        return None
    subject = seen[-1].subject
    overrides = [each for each in live_overrides(log, pull) if each.subject == subject]
    override = overrides[-1] if overrides else None
    run = deciding_run(log, subject)
    if run is None:
        return Verdict(_UNMEASURED[seen[-1].need], seen[-1], override)
    return Verdict("running" if isinstance(run, Started) else run.outcome, run, override)


def deciding_run(log: Sequence[Fact], subject: str) -> Started | Finished | None:
    """The first conclusive result under the newest run's settings, else that run's own state.

    So measuring again never replaces a result, and a slow old run never replaces a newer one.
    Runs count whichever pull request started them: reopening is no second roll either.
    """
    current: Started | Finished | None = None
    conclusive: dict[str, Finished] = {}
    for fact in log:
        if not isinstance(fact, Started | Finished) or fact.subject != subject:
            continue
        if isinstance(fact, Finished):
            if fact.outcome != "error":
                conclusive.setdefault(fact.settings, fact)
            if current is None or (fact.run == current.run and fact.attempt >= current.attempt):
                current = fact
        elif not (
            # Two events at once start two runs. The second finds this out and stands down.
            isinstance(current, Started)
            and current.settings == fact.settings
            and current.run != fact.run
        ):
            current = fact
    return current and conclusive.get(current.settings, current)


def live_overrides(log: Sequence[Fact], pull: int) -> list[Override]:
    withdrawn = {fact.source for fact in log if isinstance(fact, Withdrawn)}
    return [
        fact
        for fact in log
        if isinstance(fact, Override) and fact.pull == pull and fact.source not in withdrawn
    ]


def required(log: Sequence[Fact], pulls: Iterable[int], mode: Mode) -> Status | None:
    """A status belongs to a commit, so pull requests that share one get the worst verdict."""
    verdicts = {pull: found for pull in sorted(pulls) if (found := verdict(log, pull))}
    if not verdicts:
        return None
    pull = min(verdicts, key=lambda each: _WORST_FIRST.index(verdicts[each].state))
    worst = verdicts[pull]
    text = f"#{pull}: {worst.shown.text}" if len(verdicts) > 1 else worst.shown.text
    return in_mode(Status(REQUIRED, worst.state, fit(text), worst.shown.url), mode)


def in_mode(status: Status, mode: Mode) -> Status:
    if mode == "off":
        return Status(REQUIRED, "success", messages.SWITCHED_OFF, status.url)
    if mode == "report":
        text = fit(f"{messages.REPORT_ONLY} {status.description}")
        return Status(REQUIRED, "success", text, status.url)
    return status


def mode_of(status: Status) -> Mode:
    """The mode that a required status was set under."""
    if status.description == messages.SWITCHED_OFF:
        return "off"
    return "report" if status.description.startswith(messages.REPORT_ONLY) else "block"
