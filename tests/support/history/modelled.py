"""Counts from a model, for stories of many comparisons: a real one takes up to 20 CPU-seconds.

Git, the store, the sampling rule, the judge and the commands stay real. With REAL_COUNTS=1 in the
environment the counts are real too, and the same tests must pass.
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
from drcompile.judge.estimate import PROCESS_OFFSET, TYPICAL_STDEV
from drcompile.judge.verdict import pairs_wanted
from drcompile.models.measurements import (
    BenchmarkSamples,
    Environment,
    Measurements,
    Sample,
    SideSamples,
)
from tests.support.repos import Result

_HERE = Environment(machine="model", counter="model", python="3")


def sampled(counts, rules, chance, name="area"):
    """`counts` are the true ones of base and head, or None for a side that fails."""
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
        for samples, count in zip(sides, counts, strict=True):
            offset = chance.gauss(0, PROCESS_OFFSET * TYPICAL_STDEV)
            drawn = [
                count * math.exp(offset + chance.gauss(0, TYPICAL_STDEV)) for _ in range(pairs)
            ]
            samples += [Sample(count=round(each), round=number) for each in drawn]
        base, head = (SideSamples(samples=samples) for samples in sides)
        run = BenchmarkSamples(name=name, metric="m", base=base, head=head)
        pairs, number = pairs_wanted(run, rules, 1), number + 1
    return run


def use_model(monkeypatch):
    """Returns a function that runs a command in a repository."""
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
        runs = [sampled(counts, request.settings.rules("area"), chance)]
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
