"""A sample is not affected by another copy of the code, another benchmark or a broken counter."""

import subprocess
import sys

import pytest

from drcompile.config import Settings
from drcompile.judge.report import judge
from drcompile.measure import compare
from drcompile.measure.counter.choose import NO_COUNTER, CounterChoice, SelfTestResult
from tests.support.repos import SETTINGS, library
from tests.support.stand_in_counter import TINY_TORCH, compare_natively

IN_TURN = """
    import os, torch
    from drcompile import benchmark

    NAMES = ("first", "second", "last")

    @benchmark(metric="instruction_count", variants={name: {"name": name} for name in NAMES})
    def row(name):
        assert torch.IMPORTED_BY != os.getpid()
        ran = vars(torch).setdefault("ran", [])
        assert ran in ([], [name]), f"More than its own warm-up ran before it: {ran}"
        return lambda: ran.append(name)
"""


def test_a_fork_has_seen_nothing_but_its_own_warm_up(make_repo):
    report = compare_natively(
        make_repo(TINY_TORCH | {"benchmarks/plain.py": IN_TURN}), skippable=()
    )
    assert [(row.error, row.pairs >= 2) for row in report.rows] == [(None, True)] * 3


@pytest.mark.parametrize(
    ("hook", "outcome", "message"),
    [("", "blocked", "head's own"), ("import shapes", "error", "not from the checkout's")],
    ids=["on the import path", "imported at start-up"],
)
def test_an_installed_copy_is_never_measured_in_place_of_head(
    make_repo, tmp_path, hook, outcome, message
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "shapes.py").write_text(library())
    (packages / "hook.pth").write_text(hook)
    repo = make_repo({"pyproject.toml": f'{SETTINGS}python = "{tmp_path / "env"}"'})
    repo.branch({"shapes.py": 'def work(): raise OSError("head\'s own")'})
    report = compare_natively(repo)
    assert report.outcome == outcome
    assert message in (report.error or report.rows[0].error)


def test_a_counter_that_stops_after_its_self_test_is_an_error(make_repo, monkeypatch):
    monkeypatch.setattr(
        compare, "choose_counter", lambda: CounterChoice(NO_COUNTER, SelfTestResult(1, 1))
    )
    settings = Settings.model_validate({"suite": "benchmarks", "count-all": True})
    measured = compare.measure(compare.Request(make_repo().path, "main", "main", settings))
    report = judge([measured], settings)
    assert (report.outcome, report.rows) == ("error", [])
    assert "read 0 for area" in report.error
