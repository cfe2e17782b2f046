"""A chance collision in one process must not make a steady benchmark flaky."""

import itertools
import random

import pytest

from drcompile.config import Settings
from drcompile.judge.collisions import least_disturbed
from drcompile.judge.decision_rule import ROUNDS
from drcompile.judge.verdict import judge_row
from drcompile.measure.sampling.rounds import _sample_rounds
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark
from drcompile.models.measurements import Sample, SideSamples
from drcompile.worker.collect.decorator import WHOLE_CALL


class Colliding:
    """A fake sampler. Every fifth process counts 8% more."""

    costs = False

    def __init__(self, head):
        self.level, self.runs = {"base": 10**8, "head": head}, itertools.count(1)

    def round(self, number):
        self.number = number
        return self

    __enter__ = lambda self: self  # noqa: E731
    __exit__ = lambda *_: None  # noqa: E731

    def run(self, _, tasks):
        return [self.series(task) if task.samples else SideSamples() for task in tasks]

    def factor(self):
        return 1.08 if next(self.runs) % 5 == 1 else 1

    def series(self, task):
        factors = [self.factor() for _ in range(task.runs)]
        runs = [
            Sample(count=round(self.level[task.side.name] * f), round=self.number) for f in factors
        ]
        return SideSamples(samples=least_disturbed(runs, task.tries))


class Noisy(Colliding):
    """Every process has small collisions of its own."""

    def __init__(self, head, stdev, seed):
        super().__init__(head)
        self.stdev, self.chance = stdev, random.Random(seed)

    def factor(self):
        next(self.runs)
        return self.chance.gauss(1, self.stdev)


def verdict_from(sampler, threshold="1%"):
    settings = Settings.model_validate({"threshold": threshold})
    sides = [type("Side", (), {"name": name}) for name in ("base", "head")]
    area = SelectedBenchmark(BenchmarkInfo("area", "plain.py", WHOLE_CALL))
    probed = [(area.info, area.no_samples())]
    (run,) = _sample_rounds(sampler, sides, probed, {"area": settings.rules("area")}, False)
    return judge_row(run, settings.rules("area"), 1).verdict


STEPS = [(10**8, "unchanged"), (101_500_000, "regression")]


@pytest.mark.parametrize(("head", "verdict"), STEPS)
def test_a_disturbed_benchmark_starts_again_and_gets_its_verdict(head, verdict):
    assert verdict_from(Colliding(head)) == verdict


@pytest.mark.parametrize(("head", "verdict"), STEPS)
def test_many_small_collisions_are_averaged_out_at_a_tight_threshold(head, verdict):
    assert {verdict_from(Noisy(head, 0.0035, seed), "0.3%") for seed in range(40)} == {verdict}


def test_a_benchmark_with_noise_of_its_own_is_flaky_without_the_extra_runs():
    sampler = Noisy(10**8, 0.04, seed=0)
    assert verdict_from(sampler) == "flaky"
    assert next(sampler.runs) < 2 * (2 + 3 * sum(ROUNDS))


def test_runs_that_did_other_work_are_not_reduced_to_the_lowest():
    runs = [Sample(count=count) for count in (105, 100, 103, 200, 100, 100)]
    assert [sample.count for sample in least_disturbed(runs, 3)] == [100, 200]
