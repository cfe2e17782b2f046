"""Real torch: the worker finds the lines behind tracing, graph nodes and guards."""

import re
import runpy
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from drcompile.measure.sampling.source_merge import source_profile
from drcompile.worker.profiling.compiled_source import SourceFinder
from tests.support.repos import Repo
from tests.support.torch_process import with_torch

pytestmark = pytest.mark.slow

MODEL = """import torch

def scale(x):
    return [x * factor for factor in (2, 3)][1]

def forward(x, layer):
    y = scale(
        x.sin()
    )
    return layer(y)
"""


def _compile(file, backend):
    import torch

    forward = runpy.run_path(file)["forward"]
    torch.compile(forward, backend=backend)(torch.ones(2), torch.nn.Linear(2, 2))


def _traced_work(file):
    from drcompile.worker.profiling.traced_work import TracedWork

    work = TracedWork()
    with work.watch():
        _compile(file, "eager")
    return work.rows()


def _sources_by_phase(file):
    """Ask for the source at calls of one function in each phase, as a sampled stack would."""
    phases = {"call_function": "_dynamo", "proxy_call": "fx", "realize": "_inductor"}
    phases |= {"get_guard_manager": "guards", "compute_dependencies": "scheduler"}
    finder, found = SourceFinder(), {name: set() for name in phases}

    def on_call(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_name in phases and phases[code.co_name] in code.co_filename:
            stack, for_guards = finder.find(frame)
            found[code.co_name].add((*(n for f, n, _ in stack if f == file), for_guards))

    from torch._dynamo.eval_frame import skip_code

    skip_code(on_call.__code__)
    sys.setprofile(on_call)
    try:
        _compile(file, "inductor")
    finally:
        sys.setprofile(None)
    return found


@pytest.fixture
def file(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    return str(tmp_path / "model.py")


def test_calls_nodes_and_guards_are_counted_by_statement(file):
    side = SimpleNamespace(owns=lambda path: path == file, source_of=lambda path: Path(path).name)
    profile = source_profile(with_torch(_traced_work, file), side)
    counts = {"calls": Counter(), "nodes": Counter(), "guards": Counter(), "steps": Counter()}
    for stack, quantity, amount in profile.stacks:
        statements = (profile.statements[index] for index in stack)
        counts[quantity][tuple(each.first or each.function for each in statements)] += amount
    assert counts["nodes"] == {(7,): 1, (7, 4): 2, (10,): 1}
    assert counts["calls"] == {(6,): 1, (7, 3): 1, (10, "Linear.forward"): 1}
    assert counts["guards"][10, "Linear.forward"] > 0
    assert counts["steps"][7, 4] > 10
    (called,) = [each for each in profile.statements if each.first == 7]
    assert (called.function, called.last, called.text) == ("forward", 9, "y = scale(x.sin())")
    assert {each.dependency for each in profile.statements} == {None, "torch"}


def test_a_stack_in_each_phase_leads_to_the_line_being_compiled(file):
    found = with_torch(_sources_by_phase, file)
    for function in ("call_function", "proxy_call"):
        assert {(8, False), (10, False)} <= found[function], function
    assert (10, False) in found["realize"]
    assert (10, True) in found["get_guard_manager"]
    assert found["compute_dependencies"] == {(False,)}


SUITE = """
    import torch
    from drcompile import benchmark

    def forward(x):
        x = x + 1
        for _ in range(40):
            x = x.sin()
        return x

    @benchmark
    def model():
        return lambda: torch.compile(forward, backend="eager")(torch.ones(2))
"""


@pytest.mark.long
def test_explain_with_no_change_lists_the_most_expensive_line_first(tmp_path):
    result = Repo(tmp_path, {"benchmarks/plain.py": SUITE}).run("explain", "-k", "model")
    assert result.status == 0, result.err
    listed = re.findall(r"benchmarks/plain.py:(\d+) in forward +(\d+)", result.out)
    assert listed[0] == ("8", "40")
    assert ("6", "1") in listed
