"""Simulated counts, for tests that need many comparisons: a real one takes up to 20 CPU-seconds.

The noise is resampled from real counts. Git, the store, the sampling rule, the judge and the
commands stay real. With REAL_COUNTS=1 in the environment the counts are real too, and the same
tests must pass.
"""

import math
import os
import random
import re

from typer.testing import CliRunner

from drcompile.cli.app import app
from drcompile.config import check_patterns, parse_settings
from drcompile.errors import UserError
from drcompile.git.run import read_file
from drcompile.history import bisect, record
from drcompile.judge.verdict import pairs_wanted
from drcompile.models.measurements import (
    BenchmarkSamples,
    Environment,
    Measurements,
    Sample,
    SideSamples,
)
from tests.support.repos import Result
from tools.calibration.simulation import recorded_noise

NOISES = recorded_noise()
"""The noise of each benchmark in tools/calibration/counts.json."""
_HERE = Environment(machine="model", counter="model", python="3")


def sampled(counts, rules, noise, chance, name="area"):
    """Draw samples until the judge has enough.

    `counts` are the true counts of base and head, with None for a side that fails.
    """
    if None in counts:
        sides = (
            SideSamples(samples=[Sample(count=round(count))] * 2)
            if count
            else SideSamples(errors=["Bad"] * 2)
            for count in counts
        )
        return BenchmarkSamples(
            name=name, metric="m", **dict(zip(("base", "head"), sides, strict=True))
        )
    sides, pairs, number = ([], []), 2, 0
    while pairs:
        offsets = 0, chance.choice(noise.offsets)
        for samples, count, offset in zip(sides, counts, offsets, strict=True):
            samples += [
                Sample(count=round(count * math.exp(offset + residual)), round=number)
                for residual in chance.choices(noise.residuals, k=pairs)
            ]
        base, head = (SideSamples(samples=samples) for samples in sides)
        run = BenchmarkSamples(name=name, metric="m", base=base, head=head)
        pairs, number = pairs_wanted(run, rules, 1), number + 1
    return run


def use_model(monkeypatch):
    """Simulate the counts, and return a function that runs a command in a repository."""
    if os.environ.get("REAL_COUNTS"):
        return lambda repo, *args: repo.run(*args)
    chance = random.Random(0)

    def count(repo, commit):
        found = re.search(rb"range\((\d+)\)", read_file(repo, commit, "shapes.py"))
        return found and 1000 * int(found[1])

    def measure(request, progress):
        progress.stage("Counting")
        known = {"base": request.base, "head": request.head}
        try:
            parse_settings(read_file(request.repo, request.head, "pyproject.toml"))
            check_patterns(request.patterns, ["area"], "-k")
        except UserError as error:
            return Measurements(**known, error=str(error))
        counts = [count(request.repo, commit) for commit in known.values()]
        runs = [sampled(counts, request.settings.rules("area"), NOISES[0], chance)]
        places = {"base_environment": _HERE, "head_environment": _HERE}
        return Measurements(**known, **places, selected=["area"], runs=runs)

    monkeypatch.setattr(record, "choose_counter", lambda: None)
    return use_measure(monkeypatch, measure)


def use_measure(monkeypatch, measure):
    def run(repo, *args):
        monkeypatch.chdir(repo.path)
        try:
            done = CliRunner().invoke(app, list(args), catch_exceptions=False)
        except UserError as error:
            return Result(2, "", str(error))
        return Result(done.exit_code, done.stdout, done.stderr)

    for module in (record, bisect):
        monkeypatch.setattr(module, "measure", measure)
    return run
