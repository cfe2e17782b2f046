"""Made-up history records whose true levels are known."""

from datetime import UTC, datetime, timedelta

from drcompile.models.history import (
    Anchor,
    CommitRef,
    LandedCommit,
    Platform,
    Record,
    RecordedCost,
    RecordedResult,
)
from drcompile.trend.measures import followed

START = datetime(2026, 1, 1, tzinfo=UTC)
PLATFORM = Platform(machine="Xeon, glibc 2.36", counter="valgrind", python="3.12.3")
FAILURE, BROKEN, FLAKY = (
    RecordedResult("failure", 1000),
    RecordedResult("broken_trunk"),
    RecordedResult("flaky", 1000, 1000),
)


def sha(position):
    return f"{position:07}".ljust(40, "c")


def mark(position):
    """Return the commit at a position. There is one commit a day."""
    return CommitRef(commit=sha(position), position=position, date=START + timedelta(days=position))


def step(percent, verdict=None, base=None, **more):
    return RecordedResult(
        verdict or ("regression" if percent > 1 else "unchanged"),
        10**9,
        round(10**9 * (1 + percent / 100)),
        percent,
        (percent - 0.15, percent + 0.15),
        clear=abs(percent) > 0.3,
        base=None if base is None else sha(base),
        **more,
    )


def cost_step(percent=0, base=None, rose=(), **amounts):
    """Make a result with other costs, each given as (base, head) under its measure's name."""
    measures = followed()
    return step(
        percent,
        base=base,
        warnings=tuple(dict.fromkeys(measures[name].cost for name in rose)),
        costs={
            name: RecordedCost(*pair, measures[name].unit, name in rose)
            for name, pair in amounts.items()
        },
    )


def record(position, steps, previous=None, **more):
    """Make a record. `steps` is a dict by name, or the result of the one benchmark "a".

    A result may be a number, which is its change in percent.
    """
    previous = position - 1 if previous is None else previous
    steps = steps if isinstance(steps, dict) else {"a": steps}
    landed = range(previous + 1, position + 1)
    fields = {
        "at": mark(position),
        "previous": mark(previous),
        "subject": f"Change {position}",
        "changes": [
            LandedCommit(commit=sha(index), subject=f"Change {index}", pull=index)
            for index in landed
        ],
        "platform": PLATFORM,
        "steps": {
            name: s if isinstance(s, RecordedResult) else step(s) for name, s in steps.items()
        },
    }
    return Record(**fields | more)


def chain(*steps):
    return [record(position, results) for position, results in enumerate(steps, 1)]


def anchor(position, *names):
    return Anchor(at=mark(position), benchmarks=list(names), by="maintainer", date=START)
