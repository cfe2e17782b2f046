"""What is written for torch's source still fits the installed one."""

import ast
import importlib.util
from pathlib import Path

import pytest

from calibrate import blame
from calibrate.slowdowns import SLOWDOWNS
from drcompile.explain.phases import ENTRIES
from tests.explain.programs import call, compiler, run_of
from tests.reports import measurements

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
    for each in SLOWDOWNS:
        source = (SITE / each.file).read_text("utf-8")
        edited = each.edit(source)
        assert edited != source, each.name
        ast.parse(edited)


def test_calibration_misses_its_targets_on_a_wrong_cause_or_size():
    def planted(each, name=None, cost=4):
        added = call(name or each.called or each.edited, cost, file=each.file)
        return measurements(run_of(compiler(), compiler(added)))

    right = {each.name: planted(each) for each in SLOWDOWNS}
    first = SLOWDOWNS[0]
    assert blame.summary(right)[1] == []
    assert blame.summary(right | {first.name: planted(first, "bystander")})[1] == [
        f"{first.name} is not among the three causes"
    ]
    assert blame.summary(right | {first.name: planted(first, cost=0.5)})[1] == [
        f"{first.name} was not blocked",
        f"{first.name} is outside +1.5% to +10%",
    ]
