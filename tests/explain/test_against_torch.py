"""The phases and the planted slowdowns still match the source of the installed torch."""

import ast
import importlib.util
from pathlib import Path

import pytest

from drcompile.explain.phases import ENTRIES
from tests.support.profiled_programs import call, run_of
from tests.support.reports import measurements
from tools.calibration import blame
from tools.calibration.cases.slowdowns import SLOWDOWNS

SITE = Path(importlib.util.find_spec("torch").origin).parent.parent


def functions_in(file):
    for node in ast.parse((SITE / file).read_bytes()).body:
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{m.name}" for m in node.body if hasattr(m, "name"))
        elif isinstance(node, ast.FunctionDef):
            yield node.name


@pytest.mark.parametrize("phase", ENTRIES)
def test_each_phase_is_entered_by_functions_that_torch_has(phase):
    for file, start in ENTRIES[phase]:
        if file.startswith("torch/"):
            assert any(name.startswith(start) for name in functions_in(file)), (file, start)


def test_each_planted_slowdown_applies():
    for slowdown in SLOWDOWNS:
        source = (SITE / slowdown.file).read_text("utf-8")
        edited = slowdown.edit(source)
        assert edited != source, slowdown.name
        ast.parse(edited)


def planted(slowdown, name=None, caller=None, cost=30):
    def program(*added):
        edited = call(caller or slowdown.edited or "reader", 1, *added, file=slowdown.file)
        return call("main", 1000, edited)

    added = call(name or slowdown.called or slowdown.edited, cost, file=slowdown.file)
    before = [] if name or slowdown.called else [call(slowdown.edited, 0, file=slowdown.file)]
    return measurements(run_of(program(*before), program(added)))


@pytest.fixture(scope="module")
def right():
    return {
        slowdown.name: planted(slowdown, caller=None if slowdown.called else "user")
        for slowdown in SLOWDOWNS
    }


FIRST = SLOWDOWNS[0]


@pytest.mark.parametrize(
    ("wrong", "missed"),
    [
        ({}, []),
        ({"name": "bystander"}, ["is not among the three causes"]),
        ({"caller": "bystander"}, ["is not among the three causes"]),
        ({"cost": 4}, ["was not blocked", "is outside +1.5% to +10%"]),
    ],
)
def test_calibration_misses_its_targets_on_a_wrong_cause_or_size(right, wrong, missed):
    problems = blame.summary(right | {FIRST.name: planted(FIRST, **wrong)})[1]
    assert problems == [f"{FIRST.name} {problem}" for problem in missed]


def test_calibration_rejects_causes_that_add_up_only_when_scaled():
    true, inflated = planted(FIRST), planted(FIRST, cost=60).runs[0].head.profile
    run = true.runs[0]
    run = run.model_copy(update={"head": run.head.model_copy(update={"profile": inflated})})
    missed = blame.summary({FIRST.name: measurements(run)})[1]
    assert f"{FIRST.name} has causes that do not add up unless scaled" in missed


def test_calibration_counts_first_causes():
    missed = blame.summary({FIRST.name: planted(FIRST, "bystander")})[1]
    assert "the first cause is right in fewer than 10 of 12" in missed
