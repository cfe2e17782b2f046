"""Measurements and reports with chosen counts."""

import itertools
import random

from drcompile.config import Rules, Settings
from drcompile.judge.report import judge
from drcompile.judge.verdict import pairs_wanted
from drcompile.models.measurements import (
    BenchmarkSamples,
    Environment,
    Measurements,
    Sample,
    SideSamples,
)

BASE, HEAD = "e23e766" + "0" * 33, "eebb110" + "1" * 33
MACHINE = Environment(machine="x86_64", counter="Valgrind 3.19.0", python="3.11.7")
CRASHES = SideSamples(errors=["Traceback\nValueError: no good"] * 2)


def around(count, stdev=0.001, seed=0, **fields):
    """Yield samples with log-normal noise around a count."""
    draw = random.Random(seed)
    while True:
        yield {"count": round(count * draw.lognormvariate(0, stdev)), **fields}


def cycling(*counts, **fields):
    """Yield samples with these counts, over and over."""
    return itertools.cycle([{"count": count, **fields} for count in counts])


def sampled(name, base, head, rules=None, rows=20, **fields):
    """Take samples from two streams for as long as the judge asks."""
    run = BenchmarkSamples(
        name=name, metric=fields.pop("metric", "compile_time_instruction_count"), **fields
    )
    for number in range(8):
        pairs = pairs_wanted(run, rules or Rules(threshold=1), rows)
        if not pairs:
            return run
        for side, stream in (("base", base), ("head", head)):
            taken = [Sample(round=number, **sample) for sample in itertools.islice(stream, pairs)]
            series = SideSamples(samples=getattr(run, side).samples + taken)
            run = run.model_copy(update={side: series})
    raise AssertionError("The judge never stops.")


def changed_by(percent, name="model", seed=0, **fields):
    """Return a benchmark's samples, with typical noise and this change in percent."""
    head = around(1e9 * (1 + percent / 100), seed=seed + 1000)
    return sampled(name, around(1e9, seed=seed), head, **fields)


def working():
    """Return the samples of a side that runs without errors."""
    return SideSamples(samples=[Sample(count=10**9, round=number // 2) for number in range(4)])


def measurements(*runs, **fields):
    usual = {"base": BASE, "head": HEAD, "base_environment": MACHINE, "head_environment": MACHINE}
    usual |= {"selected": sorted(run.name for run in runs), "runs": list(runs)}
    return Measurements(**usual | fields)


def report_of(*runs, settings=None, **fields):
    return judge([measurements(*runs, **fields)], settings or Settings())


SLOWER = sampled("partitioner", cycling(8_996_000_000), cycling(9_302_000_000))


CALM = sampled("add_loop", cycling(3_862_000_000), cycling(3_862_000_000))


NOISY = sampled("noisy", cycling(187, 241, 241), cycling(251, 209, 197))


FAILING = BenchmarkSamples(name="crash", metric="m", base=working(), head=CRASHES)


BROKEN = BenchmarkSamples(name="old", metric="m", base=CRASHES, head=CRASHES)
