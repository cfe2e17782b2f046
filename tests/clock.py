"""The kernel's task clock, a software event that is read as the hardware counter is."""

import os

import pytest

from drcompile.config import parse_settings
from drcompile.judge.report import judge
from drcompile.measure import comparison
from drcompile.measure.counters import Choice, Counter, Proof
from drcompile.measure.git import merge_base
from drcompile.worker.counter import open_perf_event
from drcompile.worker.problem import Unmeasurable

CLOCK = Counter("task clock", {"kind": "hardware", "event": [1, 1]})


def clock_opens():
    try:
        os.close(open_perf_event(*CLOCK.spec["event"]))
    except Unmeasurable:
        return False
    return True


def compare_natively(repo, target="main", **fields):
    """As CI compares, and ten times as fast: for verdicts that do not rest on the counts.

    The settings are the target branch's. Where perf_event_open is barred, Valgrind counts.
    """
    settings = parse_settings(repo.git("show", f"{target}:pyproject.toml").encode())
    # Time scatters, and must not pass for a regression.
    settings = settings.model_copy(update={"threshold": 1e9})
    base, tip = merge_base(repo.path, target, "HEAD"), repo.git("rev-parse", target)
    with pytest.MonkeyPatch.context() as patch:
        if clock_opens():
            patch.setattr(comparison, "choose_counter", lambda: Choice(CLOCK, Proof(0, 0)))
        request = comparison.Request(repo.path, base, "HEAD", settings, tip, **fields)
        return judge([comparison.measure(request)], settings)
