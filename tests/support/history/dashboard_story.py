"""A short history in which each thing that the dashboard shows happens once."""

import hashlib
from datetime import UTC, datetime, timedelta

from drcompile.models.history import (
    Anchor,
    CommitRef,
    LandedCommit,
    Platform,
    Record,
    RecordedCause,
    RecordedOverride,
    RecordedResult,
)

URL = "https://github.com/o/r"


def sha(position):
    return hashlib.sha1(b"%d" % position).hexdigest()


def mark(position):
    date = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=position - 1)
    return CommitRef(commit=sha(position), position=position, date=date)


def step(percent, clear=False, **more):
    verdict = "regression" if percent > 1 else "unchanged"
    counts = 9 * 10**9, round(9e9 * (1 + percent / 100))
    return RecordedResult(verdict, *counts, percent, (percent - 0.2, percent + 0.2), clear, **more)


def record(position, steps, *, after=None, subject=None, override=None, python="3.12.3", **more):
    after = position - 1 if after is None else after
    changes = [
        LandedCommit(
            commit=sha(index),
            subject=subject or f"Change {index} (#{100 + index})",
            pull=100 + index,
            override=override if index == position else None,
        )
        for index in range(after + 1, position + 1)
    ]
    return Record(
        at=mark(position),
        previous=mark(after),
        subject=changes[-1].subject,
        changes=changes,
        platform=Platform(machine="x86_64", counter="valgrind", python=python),
        steps=steps,
        **more,
    )


ANCHOR = Anchor(at=mark(15), benchmarks=["accepted"], by="lead", reason="Paid", date=mark(16).date)
CAUSE = RecordedCause(
    function="Graph.__str__", file="torch/fx/graph.py", line=12, instructions=10**8
)


def story():
    """Thirty commits, of which 7 and 8 have no record of their own."""
    creeps = {
        4: step(0.6, True),
        9: step(0.6, True),
        12: step(4, True, cause=CAUSE),
        17: RecordedResult("failure"),
        18: RecordedResult("broken_trunk"),
        19: step(0.6, True, base=sha(16)),
        26: step(-0.5, True),
    }
    overrides = {
        12: RecordedOverride(
            by="maintainer", reason="Needed for correctness", cost={"creeps": 3.9}
        ),
        14: RecordedOverride(by="lead", reason="A known cost"),
    }
    for index in (*range(1, 7), *range(9, 31)):
        noise = step(0.04 if index % 2 else -0.04)
        steps = {
            "creeps": creeps.get(index, noise),
            "steady": RecordedResult("flaky") if index == 5 else noise,
            "accepted": step(7, True) if index == 14 else noise,
            "fails": noise
            if index < 25
            else RecordedResult("failure" if index == 25 else "broken_trunk"),
        }
        yield record(
            index,
            steps | ({"gone": noise} if index < 11 else {}),
            after=6 if index == 9 else None,
            override=overrides.get(index),
            python="3.12.3" if index < 22 else "3.13.1",
            checks={"creeps": step(5.4, True, base=sha(0))} if index == 30 else {},
        )
