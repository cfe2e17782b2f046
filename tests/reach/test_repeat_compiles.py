"""Calling a model again in the probe, with real torch."""

import pytest

from tests.reach.test_no_count import NO_VALGRIND
from tests.support.repos import SETTINGS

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

    NAMES = ("Counting", "AlwaysCounting", "Settling", "Broken")

    @benchmark(variants={name: {"name": name} for name in NAMES})
    def same(name):
        model = getattr(shapes, name)()
        return lambda: run(model)

    @benchmark
    def new_model():
        tags = map(str, itertools.count())
        return lambda: run(shapes.Tagged(next(tags)))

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
def test_only_a_model_that_newly_keeps_compiling_is_blocked(make_repo, tmp_path):
    settings = SETTINGS + 'block-on = ["repeat_compiles"]\n'
    files = {"pyproject.toml": settings, "shapes.py": MODELS, "benchmarks/plain.py": SUITE}
    repo = make_repo(files)
    repo.branch({"shapes.py": MODELS.replace("pass  # ", "")})
    result = repo.compare("--no-count", "--markdown", tmp_path / "md", env=NO_VALGRIND)
    blocked = [name for name, verdict in result.verdicts.items() if verdict != "not_counted"]
    assert (result.status, blocked) == (1, ["same_Counting"]), result.err
    warnings = {name: row["warnings"] for name, row in result.rows.items() if row["warnings"]}
    assert warnings == {"same_Counting": ["repeat_compiles"], "same_Broken": ["graph_breaks"]}
    unchecked = {name for name, row in result.rows.items() if "not checked" in (row["note"] or "")}
    assert unchecked == {"new_model", "only_once", "resetting"}

    comment = (tmp_path / "md").read_text()
    assert "1 Regression, 1 Warning" in comment
    assert "still compiles on its third and fourth call" in comment
    guard, fix = comment.partition("- Recompile at `shapes.py:7`")[2].split("\n")[:2]
    assert "calls == " in guard
    assert guard.endswith("`self.calls += 1`")
    assert "Fix: " in fix
    assert "(https://meta-pytorch.github.io/compile-graph-break-site/" in comment
