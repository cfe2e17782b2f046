"""A chance collision in one process must not make a steady benchmark flaky."""

import itertools

import pytest

from drcompile.config import Settings
from drcompile.formats.measurements import Sample, Series
from drcompile.judge.collisions import least_disturbed
from drcompile.judge.row import judge_row
from drcompile.measure.catalogue import Entry
from drcompile.measure.lineup import Contestant
from drcompile.measure.rounds import _settle
from drcompile.worker.declaration import WHOLE_CALL


class Recorded:
    """Stands for the sampler. Every fifth process counts 8% more."""

    def __init__(self, head):
        self.level, self.runs = {"base": 10**8, "head": head}, itertools.count(1)

    def round(self, number):
        self.number = number
        return self

    __enter__ = lambda self: self  # noqa: E731
    __exit__ = lambda *_: None  # noqa: E731

    def run(self, _, jobs):
        return [Series() if job.profiled else self.series(job) for job in jobs]

    def series(self, job):
        factors = [1.08 if next(self.runs) % 5 == 1 else 1 for _ in range(job.runs)]
        runs = [
            Sample(count=round(self.level[job.side.name] * f), round=self.number) for f in factors
        ]
        return Series(samples=least_disturbed(runs, job.tries))


@pytest.mark.parametrize(("head", "verdict"), [(10**8, "unchanged"), (101_500_000, "regression")])
def test_a_disturbed_row_starts_again_and_gets_its_verdict(head, verdict):
    sides = [type("Side", (), {"name": name}) for name in ("base", "head")]
    lineup = [Contestant(Entry("area", "plain.py", WHOLE_CALL))]
    (run,) = _settle(Recorded(head), sides, lineup, Settings(), 1, False)
    assert judge_row(run, Settings().rules("area"), 1).verdict == verdict


def test_runs_that_did_other_work_are_not_reduced_to_the_lowest():
    runs = [Sample(count=count) for count in (105, 100, 103, 200, 100, 100)]
    assert [sample.count for sample in least_disturbed(runs, 3)] == [100, 200]
