"""When the probes' calls let a single pair of samples decide, and when they must not."""

import contextlib
from types import SimpleNamespace

import pytest

from drcompile.config import Rules
from drcompile.judge.verdict import judge_row
from drcompile.measure.sampling.rounds import _sample_rounds
from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.models.measurements import BenchmarkSamples, Probe, Sample, SideSamples
from drcompile.worker.collect.decorator import COMPILE_TIME, WHOLE_CALL

SIDES = [SimpleNamespace(name=name) for name in ("base", "head")]


class Steady:
    """A fake sampler, whose counts on head are `percent` higher."""

    costs = False

    def __init__(self, percent, threads):
        self.counts = {"base": 10**9, "head": round(10**7 * (100 + percent))}
        self.threads, self.rounds, self.tasks = threads, 0, []

    def round(self, number):
        self.rounds = number + 1
        return contextlib.nullcontext(self)

    def run(self, _, tasks):
        self.tasks += tasks
        return [SideSamples(samples=[self.sample(task)] * task.samples) for task in tasks]

    def sample(self, task):
        count = self.counts[task.side.name]
        return Sample(count=count, round=self.rounds - 1, threads=self.threads)


def measured(percent, calls, metric=COMPILE_TIME, threads=(), threshold=1):
    """Sample a benchmark whose pairs of probes show these changes in calls, in percent."""
    base = SideSamples(probes=[Probe(calls=10**6) for _ in calls])
    head = SideSamples(probes=[Probe(calls=round(10**4 * (100 + each))) for each in calls])
    probed = BenchmarkSamples(name="model", metric=metric, base=base, head=head)
    sampler, rules = Steady(percent, list(threads)), Rules(threshold=threshold)
    start = [(BenchmarkInfo("model", "models.py", metric), probed)]
    (run,) = _sample_rounds(sampler, SIDES, start, {"model": rules}, False)
    return judge_row(run, rules, 1), sampler


@pytest.mark.parametrize(
    ("percent", "calls", "verdict", "pairs", "rounds"),
    [
        (0.2, [0.05], "unchanged", 1, 1),
        (0.4, [0], "unchanged", 2, 1),
        (0, [0.2], "unchanged", 2, 1),
        (0, [], "unchanged", 2, 1),
        (3, [0], "regression", 7, 2),
        (28, [0], "regression", 7, 2),
        (28, [25] * 6, "regression", 1, 1),
        (-28, [-25] * 6, "improvement", 1, 1),
        (28, [25] * 5 + [1], "regression", 7, 2),
        (28, [25], "regression", 7, 2),
        (28, [-25] * 6, "regression", 7, 2),
        (5, [25] * 6, "regression", 7, 2),
        (0, [25] * 6, "unchanged", 2, 1),
    ],
)
def test_samples_are_spent_where_there_is_doubt(percent, calls, verdict, pairs, rounds):
    row, sampler = measured(percent, calls)
    assert (row.verdict, row.pairs, sampler.rounds) == (verdict, pairs, rounds)


@pytest.mark.parametrize("fields", [{"metric": WHOLE_CALL}, {"threads": ["loader"]}])
def test_one_pair_never_decides_where_the_noise_is_unknown(fields):
    assert measured(0, [0], **fields)[0].pairs >= 2
    assert measured(28, [25] * 6, **fields)[0].pairs >= 7


def test_one_pair_cannot_pass_a_threshold_close_to_the_noise():
    assert measured(0, [0], threshold=0.5)[0].pairs > 1


def test_a_large_rise_is_profiled_with_its_sample_and_says_why_one_pair_was_enough():
    row, sampler = measured(28, [25] * 6)
    assert [(task.samples, task.profile) for task in sampler.tasks[:2]] == [(1, True)] * 2
    assert "at least 25.0% more Python calls in each of 6" in row.note
