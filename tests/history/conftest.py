"""Running `history` and `bisect` in this process, with counts that come from a model.

A real comparison takes up to 20 CPU-seconds. Git, the store, the decision rule and the commands
stay real. With REAL_COUNTS=1 in the environment the counts are real too, and the same tests pass.
"""

import contextlib
import os
import random
import re

import pytest
from typer.testing import CliRunner

from drcompile.cli.app import app
from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.git.run import read_file
from drcompile.history import comparisons, record
from drcompile.measure.compare import rules_for_precision
from drcompile.models.measurements import Measurements
from drcompile.name_patterns import check_patterns
from tests.support.history.modelled import NOISES, sampled, with_costs
from tests.support.reports import measurements
from tests.support.repos import Result


class ModelledComparison:
    """Its one benchmark, `area`, costs in proportion to the length of the loop in shapes.py.

    Its other costs are what that file's comments say, as in "# kernel_count 68".
    """

    def __init__(self, request, progress, chance):
        self.request, self.progress, self.chance = request, progress, chance

    def sample(self, names=(), precision=None):
        self.progress.stage("Counting")
        request = self.request
        commits = {"base": request.base, "head": request.head}
        try:
            parse_settings(read_file(request.repo, request.head, "pyproject.toml"))
            check_patterns(names or request.patterns, ["area"], "-k")
        except UserError as error:
            return Measurements(**commits, error=str(error))
        rules = rules_for_precision(precision) if precision else request.settings.rules("area")
        counts = [self.count(commit) for commit in commits.values()]
        run = sampled(counts, rules, NOISES[0], self.chance)
        if precision is None and None not in counts:
            run = with_costs(run, *(self.costs(commit) for commit in commits.values()))
        return measurements(run, **commits)

    def costs(self, commit):
        source = read_file(self.request.repo, commit, "shapes.py").decode()
        return {name: float(amount) for name, amount in re.findall(r"# (\w+) ([\d.]+)", source)}

    def count(self, commit):
        loop = re.search(rb"range\((\d+)\)", read_file(self.request.repo, commit, "shapes.py"))
        return loop and 1000 * int(loop[1])


@pytest.fixture
def run_in_process(monkeypatch):
    """A function that runs a command in a repository."""

    def run(repo, *args):
        monkeypatch.chdir(repo.path)
        try:
            done = CliRunner().invoke(app, list(args), catch_exceptions=False)
        except UserError as error:
            return Result(2, "", str(error))
        return Result(done.exit_code, done.stdout, done.stderr)

    return run


@pytest.fixture
def prepared_pairs(monkeypatch):
    """Puts the model in place of measuring, and lists each pair of commits that is prepared."""
    pairs, chance = [], random.Random(0)

    def prepare(request, progress):
        pairs.append((request.base, request.head))
        return contextlib.nullcontext(ModelledComparison(request, progress, chance))

    monkeypatch.setattr(comparisons, "prepare", prepare)
    monkeypatch.setattr(record, "choose_counter", lambda: None)
    return pairs


@pytest.fixture
def run(run_in_process, prepared_pairs):
    """Like `run_in_process`, with counts from the model."""
    if os.environ.get("REAL_COUNTS"):
        return lambda repo, *args: repo.run(*args)
    return run_in_process
