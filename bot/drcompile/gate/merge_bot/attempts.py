"""Reduces every attempt of every job on a commit to the checks that count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from drcompile.models.checks import Check, CheckState

_PASSING = ("success", "neutral", "skipped")
_STOPPED = ("cancelled", "stale")


@dataclass(frozen=True)
class Attempt:
    """One run of a job. Until it ends, its conclusion is empty. A time that has not come is 0."""

    id: int
    name: str
    conclusion: str
    url: str
    started: int
    ended: int


@dataclass(frozen=True)
class Suite:
    """One run of a workflow, or the checks of another app."""

    source: tuple[str, ...]
    """The workflow's file and event, or the app. A later suite from one source repeats it."""
    workflow: str | None
    conclusion: str
    url: str
    updated: int
    attempts: Sequence[Attempt]


def current_checks(suites: Sequence[Suite]) -> list[Check]:
    """Return the newest attempt of each job. `suites` are oldest first."""
    by_source = defaultdict(list)
    for suite in suites:
        by_source[suite.source].append(suite)
    checks = [check for runs in by_source.values() for check in _checks_of(runs)]
    return sorted(checks, key=lambda check: check.name)


def _checks_of(suites: Sequence[Suite]) -> list[Check]:
    # A run that an `if` skips, as for a new label, says nothing of the run before it.
    suites = [suite for suite in suites if suite.conclusion != "skipped"] or suites
    newest = next((suite for suite in reversed(suites) if not suite.conclusion), suites[-1])
    by_name = defaultdict(list)
    for index, suite in enumerate(suites):
        for attempt in suite.attempts:
            if attempt.conclusion not in _STOPPED or not _is_redone(attempt, suites[index + 1 :]):
                by_name[attempt.name].append(attempt)
    checks = [check for each in by_name.values() for check in _latest(each, newest.workflow)]
    # A workflow can be waiting before it has a job, or fail before it starts one. Other apps get
    # a suite for every commit, whether or not they run anything.
    state = _state(newest.conclusion, "action_required")
    shown = any(check.state == state for check in checks)
    if newest.workflow and state != "passed" and not shown:
        whole = Check(newest.workflow, "", state, newest.url, newest.conclusion)
        checks.append(replace(whole, ended=newest.updated))
    return checks


def _is_redone(stopped: Attempt, later: Sequence[Suite]) -> bool:
    """Whether a later run has made up for a cancelled job, or still may."""
    # A job that is cancelled before it starts has no values of its matrix in its name.
    start, has_expression, _ = stopped.name.partition("${{")
    return any(not suite.conclusion for suite in later) or any(
        new.name.startswith(start if has_expression else f"{start} (") or new.name == stopped.name
        for suite in later
        for new in suite.attempts
        if new.conclusion != "skipped"
    )


def _latest(attempts: Sequence[Attempt], workflow: str | None) -> Iterator[Check]:
    """Yield the attempts with one name that no later one repeats. Two jobs can share a name."""
    attempts = [each for each in attempts if each.conclusion != "skipped"] or attempts
    # Running one job again copies the others, with their times.
    attempts = list({(x.started, x.ended, x.conclusion): x for x in attempts}.values())
    repeated = [old for old in attempts if any(_repeats(new, old) for new in attempts)]
    failed = [old for old in repeated if old.conclusion not in (*_PASSING, *_STOPPED)]
    for attempt in attempts:
        if attempt not in repeated:
            check = _check(attempt, workflow)
            retried = failed and check.state == "passed"
            yield replace(check, earlier_failure=_check(failed[-1], workflow) if retried else None)


def _repeats(new: Attempt, old: Attempt) -> bool:
    return new.id > old.id and bool(old.ended) and (not new.started or new.started >= old.ended)


def _check(attempt: Attempt, workflow: str | None) -> Check:
    name = f"{workflow} / {attempt.name}" if workflow else attempt.name
    state, job = _state(attempt.conclusion), attempt.id if workflow else None
    return Check(name, attempt.name, state, attempt.url, attempt.conclusion, job, attempt.ended)


def _state(conclusion: str, *waiting: str) -> CheckState:
    if not conclusion or conclusion in waiting:
        return "pending"
    return "passed" if conclusion in _PASSING else "failed"
