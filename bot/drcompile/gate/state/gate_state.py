"""Works out a commit's state from its log, and the required status from those states."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from drcompile.gate.policy import Policy
from drcompile.gate.state.log import (
    HeadSeen,
    LogEntry,
    Need,
    OverrideGranted,
    OverrideRevoked,
    RunAwaited,
    RunFinished,
    RunStarted,
    RunSuperseded,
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
_UNMEASURED: dict[Need, GatePhase] = {"run": "waiting", "nothing": "exempt", "impossible": "error"}
_WORST_FIRST = ("failure", "error", "pending", "success")


@dataclass(frozen=True)
class GateState:
    """Where one pull request stands on one commit."""

    phase: GatePhase
    entry: HeadSeen | RunStarted | RunFinished
    """The log entry that decides the phase."""
    seen: HeadSeen
    override: OverrideGranted | None = None

    @property
    def status_state(self) -> StatusState:
        return "success" if self.override else _STATES[self.phase]

    @property
    def shown(self) -> LogEntry:
        """The entry that the status shows. An override is shown only if the commit needs it."""
        return self.override if self.override and _STATES[self.phase] != "success" else self.entry


def state_of(log: Sequence[LogEntry], pull: int) -> GateState | None:
    """Return the commit's state, or None if it was never this pull request's head.

    `log` is oldest first.
    """
    seen = last_seen(log, pull)
    if seen is None:
        return None
    overrides = [
        override
        for override in live_overrides(log, pull)
        if override.base_key == seen.base_key and override.settings in ("", seen.settings)
    ]
    override = overrides[-1] if overrides else None
    run = deciding_run(log, seen.base_key, seen.settings)
    if run is None:
        return GateState(_UNMEASURED[seen.need], seen, seen, override)
    return GateState("running" if isinstance(run, RunStarted) else run.outcome, run, seen, override)


def last_seen(log: Sequence[LogEntry], pull: int) -> HeadSeen | None:
    """Return the newest entry that records the commit as this pull request's head."""
    return next(
        (entry for entry in reversed(log) if isinstance(entry, HeadSeen) and entry.pull == pull),
        None,
    )


def runs_of(log: Sequence[LogEntry], base_key: str) -> list[RunStarted | RunFinished]:
    """Return the starts and ends of the runs against one base."""
    return [
        entry
        for entry in log
        if isinstance(entry, RunStarted | RunFinished) and entry.base_key == base_key
    ]


def deciding_run(
    log: Sequence[LogEntry], base_key: str, settings: str
) -> RunStarted | RunFinished | None:
    """Return the first conclusive result under these settings, or else the newest run's entry.

    So measuring again never replaces a result, and a slow old run never replaces a newer one. Runs
    count whichever pull request started them, so reopening one does not get a new result either.
    Empty `settings` stand for those of the newest run. A reused run counts only while the commit
    has none of its own.
    """
    superseded = {(entry.run, entry.attempt) for entry in log if isinstance(entry, RunSuperseded)}
    entries = [
        entry
        for entry in runs_of(log, base_key)
        if settings in ("", entry.settings)
        and (is_conclusive(entry) or (entry.run, entry.attempt) not in superseded)
    ]
    if own := [entry for entry in entries if not entry.reused_from]:
        return _deciding_own_run(own)
    return next(filter(is_conclusive, entries), entries[-1] if entries else None)


def _deciding_own_run(
    entries: Sequence[RunStarted | RunFinished],
) -> RunStarted | RunFinished | None:
    current: RunStarted | RunFinished | None = None
    conclusive: dict[str, RunFinished] = {}
    for entry in entries:
        if isinstance(entry, RunFinished):
            if entry.outcome != "error":
                conclusive.setdefault(entry.settings, entry)
            if current is None or (entry.run == current.run and entry.attempt >= current.attempt):
                current = entry
        elif not (
            # Two events at once start two runs. The second sees the first here, and stops.
            isinstance(current, RunStarted)
            and current.settings == entry.settings
            and current.run != entry.run
        ):
            current = entry
    return current and conclusive.get(current.settings, current)


def is_conclusive(run: RunStarted | RunFinished) -> bool:
    """Whether the run has passed or blocked its commit."""
    return isinstance(run, RunFinished) and run.outcome != "error"


def may_reuse(run: RunStarted | RunFinished | None) -> bool:
    """Whether a commit with this deciding run can still take another commit's."""
    return run is None or (bool(run.reused_from) and not is_conclusive(run))


def run_of_trees(
    log: Sequence[LogEntry], trees: str, settings: str
) -> RunStarted | RunFinished | None:
    """Return the deciding run among the commit's own that measured these trees."""
    for entry in reversed(log):
        if isinstance(entry, RunStarted) and not entry.reused_from and entry.trees == trees != "":
            run = deciding_run(log, entry.base_key, settings)
            return run if run and not run.reused_from else None
    return None


def awaited_by(log: Sequence[LogEntry]) -> set[int]:
    """Return the pull requests with another head that have waited for a run of this commit."""
    return {entry.pull for entry in log if isinstance(entry, RunAwaited)}


def live_overrides(log: Sequence[LogEntry], pull: int) -> list[OverrideGranted]:
    """Return the pull request's overrides that have not been revoked, oldest first."""
    revoked = {entry.source for entry in log if isinstance(entry, OverrideRevoked)}
    return [
        entry
        for entry in log
        if isinstance(entry, OverrideGranted) and entry.pull == pull and entry.source not in revoked
    ]


def required_status(log: Sequence[LogEntry], pulls: Iterable[int], policy: Policy) -> Status | None:
    """Return the status for a commit. Pull requests that share it get the worst of their states."""
    states = {pull: state for pull in sorted(pulls) if (state := state_of(log, pull))}
    if not states:
        return None
    pull = min(states, key=lambda number: _WORST_FIRST.index(states[number].status_state))
    worst = states[pull]
    text = f"#{pull}: {worst.shown.text}" if len(states) > 1 else worst.shown.text
    # One of them may not have been looked at since the settings changed.
    policies = {state.seen.policy for state in states.values()}
    data = StatusData(
        state=worst.status_state,
        running=any(state.phase == "running" for state in states.values()),
        policy=policies.pop() if len(policies) == 1 else "",
        pulls=frozenset(states),
        branches=frozenset(state.seen.branch for state in states.values()) - {""},
        bases=frozenset(state.seen.base_key for state in states.values()),
        overridden=frozenset(number for number, state in states.items() if state.override),
    )
    return status_with_data(data, text, worst.shown.url, policy)
