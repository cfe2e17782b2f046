"""Calling a model again in the probe, with real torch."""

import pytest

from tests.reach.test_no_count import NO_VALGRIND
from tests.support.repos import SETTINGS
from tests.support.torch_process import with_torch

MODELS = """
    import torch

    class Counting(torch.nn.Module):
        calls = 0
        def forward(self, x):
            pass  # self.calls += 1
            return x + 1

    class AlwaysCounting(torch.nn.Module):
        calls = 0
        def forward(self, x):
            self.calls += 1
            pass  # x = x * 2
            return x + 1

    class Settling(torch.nn.Module):
        warm = False
        def forward(self, x):
            pass  # x, self.warm = x * (1 + self.warm), True
            return x + 1

    class Tagged(torch.nn.Module):
        def __init__(self, tag):
            super().__init__()
            self.tag = tag
        def forward(self, x):
            pass  # x = x + len(self.tag)
            return x + 1

    class Pipeline:
        def __init__(self, tag):
            self.tag = tag
        @torch.compile(backend="eager")
        def run(self, x):
            pass  # x = x + len(self.tag)
            return x + 1

    def make_step(tag):
        def step(x):
            pass  # x = x + len(tag)
            return x + 1
        return step

    def steps():
        pass  # return 2
        return 10

    class Decoding(torch.nn.Module):
        warm = False
        def forward(self, x):
            warm, self.warm = self.warm, True
            return self.decode(x) if warm else x + 1
        def decode(self, x):
            pass  # x = x.sin()
            return x

    class Broken(torch.nn.Module):
        def forward(self, x):
            pass  # x = torch.nn.Identity()(x); torch.nn.functional.relu(x); print(end="")
            return x + 1
"""
SUITE = """
    import itertools
    import torch
    import shapes
    from drcompile import benchmark

    def run(model):
        return torch.compile(model, backend="eager")(torch.ones(2))

    NAMES = ("Counting", "AlwaysCounting", "Settling", "Decoding", "Broken")

    @benchmark(variants={name: {"name": name} for name in NAMES})
    def same(name):
        model = getattr(shapes, name)()
        return lambda: run(model)

    @benchmark
    def new_model():
        tags = map(str, itertools.count())
        return lambda: run(shapes.Tagged(next(tags)))

    @benchmark
    def new_object():
        tags = map(str, itertools.count())
        return lambda: shapes.Pipeline(next(tags)).run(torch.ones(2))

    @benchmark
    def new_function():
        tags = map(str, itertools.count())
        return lambda: run(shapes.make_step(next(tags)))

    @benchmark
    def past_the_limit():
        model = torch.nn.Sequential(shapes.Counting())
        return lambda: [run(model) for _ in range(10)]

    @benchmark
    def past_the_limit_on_base():
        model = shapes.AlwaysCounting()
        return lambda: [run(model) for _ in range(shapes.steps())]

    @benchmark
    def only_once():
        models = [shapes.Counting()]
        return lambda: run(models.pop())

    @benchmark
    def resetting():
        model = shapes.Counting()
        return lambda: (torch.compiler.reset(), run(model))
"""


@pytest.mark.slow
@pytest.mark.long
def test_only_a_model_that_newly_keeps_compiling_is_blocked(make_repo, tmp_path):
    settings = SETTINGS + 'block-on = ["repeat_compiles"]\n'
    # These models are so small that any edit raises the other costs too.
    settings += "costs.gc_objects.floor = 1e9\ncosts.gc_runs.floor = 1e9\n"
    settings += "costs.objects_kept.floor = 1e9\n"
    files = {"pyproject.toml": settings, "shapes.py": MODELS, "benchmarks/plain.py": SUITE}
    repo = make_repo(files)
    repo.branch({"shapes.py": MODELS.replace("pass  # ", "")})
    result = repo.compare("--no-count", "--markdown", tmp_path / "md", env=NO_VALGRIND)
    blocked = {name for name, verdict in result.verdicts.items() if verdict != "not_counted"}
    assert (result.status, blocked) == (1, {"same_Counting", "past_the_limit"}), result.err
    warnings = {name: row["warnings"] for name, row in result.rows.items() if row["warnings"]}
    assert {name for name in warnings if "repeat_compiles" in warnings[name]} == blocked
    assert warnings.keys() - blocked == {"same_Broken"}
    unchecked = {name for name, row in result.rows.items() if "not checked" in (row["note"] or "")}
    assert unchecked == {"new_model", "new_object", "new_function", "only_once", "resetting"}

    comment = (tmp_path / "md").read_text()
    assert "2 Regressions, 2 Warnings" in comment
    assert "`Decoding.decode`" in comment
    assert "still compiles on its third and fourth call" in comment
    details = comment.partition("`same_Counting`:")[2]
    guard, fix = details.partition("- Recompile at `shapes.py:7`")[2].split("\n")[:2]
    assert "calls == " in guard
    assert guard.endswith("`self.calls += 1`")
    assert "Fix: " in fix
    assert "(https://meta-pytorch.github.io/compile-graph-break-site/" in comment


def _repeat_with_no_time_left():
    import time

    from drcompile.worker.probing.repeat_calls import repeat

    calls = []
    return repeat(lambda: calls.append(1), {"work": {"graphs": 1}}, 1, time.monotonic()), calls


@pytest.mark.slow
def test_no_later_call_starts_after_the_deadline():
    assert with_torch(_repeat_with_no_time_left) == (None, [])
