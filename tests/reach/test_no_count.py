"""`compare --no-count`, through the command line."""

import pytest

from tests.support.repos import SETTINGS, benchmark, library

NO_VALGRIND = {"DRCOMPILE_COUNTER": "valgrind", "DRCOMPILE_VALGRIND": "/nonexistent"}
MODELS = """
    import torch

    def scale(x):
        return x * 2

    def shift(x):
        return x + 1

    def apply(function, x):
        return function(x).cos()

    def wave(x):
        return x.sin()

    @torch.no_grad()
    def unused(x):
        return x
"""
SUITE = """
    import torch
    import shapes
    from drcompile import benchmark

    @benchmark(variants={name: {"name": name} for name in ("scale", "shift", "wave")})
    def model(name):
        function = vars(shapes)[name]
        return lambda: torch.compile(shapes.apply, backend="eager")(function, torch.ones(2))
"""


@pytest.mark.slow
@pytest.mark.long
def test_traced_functions_are_reached_and_their_graphs_compared(make_repo, tmp_path):
    settings = SETTINGS + 'block-on = ["graph_breaks"]\n'
    repo = make_repo(
        {"pyproject.toml": settings, "shapes.py": MODELS, "benchmarks/plain.py": SUITE}
    )
    edited = MODELS.replace("x * 2", "x * 2 if x.sum() else x").replace("x + 1", "x + 1 + x")
    repo.branch({"shapes.py": edited.replace("return x\n", "return -x\n")})
    markdown = tmp_path / "comment.md"
    result = repo.compare("--no-count", "--markdown", markdown, env=NO_VALGRIND)
    assert result.status == 1, result.err
    assert result.verdicts == {
        "model_scale": "regression",
        "model_shift": "not_counted",
        "model_wave": "unaffected",
    }
    rose = {c["kind"] for c in result.rows["model_shift"]["work"] if c["head"] > c["base"]}
    assert rose == {"graph_nodes", "traced_steps"}
    assert "traced steps" in result.out
    comment = markdown.read_text()
    assert "This change reaches 2 of 3 benchmarks." in comment
    assert "1 changed function that no benchmark runs" in comment
    assert "Graph break at `shapes.py:5`" in comment


@pytest.mark.slow
@pytest.mark.long
def test_a_benchmark_in_which_inductor_builds_a_kernel_can_be_unaffected(make_repo):
    suite = SUITE.replace('"eager"', '"inductor"').replace('"scale", "shift", "wave"', '"wave",')
    repo = make_repo({"shapes.py": MODELS, "benchmarks/plain.py": suite})
    repo.branch({"shapes.py": MODELS.replace("x * 2", "x * 3")})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    assert result.verdicts == {"model_wave": "unaffected"}, result.err


def test_a_slowdown_is_never_called_safe_to_merge(make_repo, tmp_path):
    repo = make_repo()
    repo.branch({"shapes.py": library(40_000)})
    result = repo.compare("--no-count", "--markdown", tmp_path / "md", env=NO_VALGRIND)
    assert (result.status, result.verdicts) == (0, {"area": "not_counted"})
    comment = (tmp_path / "md").read_text()
    assert "a slowdown may have been missed" in comment
    assert "No benchmark regressed" not in comment + result.out


def test_only_a_failure_that_is_new_blocks(make_repo):
    repo = make_repo({"benchmarks/old.py": benchmark("lambda: 1 / 0", name="old")})
    repo.branch({"shapes.py": "def work():\n    raise ValueError('No area.')\n"})
    result = repo.compare("--no-count", env=NO_VALGRIND)
    assert (result.status, result.verdicts) == (1, {"area": "failure", "old": "not_counted"})
    assert "No area." in result.rows["area"]["error"]


def test_it_cannot_be_combined_with_all(make_repo):
    result = make_repo().compare("--no-count", "--all")
    assert result.status == 2
    assert "Choose one" in result.err
