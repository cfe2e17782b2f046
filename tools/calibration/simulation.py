"""Error rates of the decision rule, on noise resampled from real counts."""

import functools
import json
import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.judge.decision_rule import PROBES, CountVerdict, Decision, MoreSamples, decide
from drcompile.judge.estimate import RoundCounts
from drcompile.models.measurements import Measurements
from tools.calibration.cases.case import THRESHOLDS

RECORDED = Path(__file__).with_name("counts.json")

Counts = dict[str, list[list[list[int]]]]
"""By benchmark: for each pair of processes, base's counts and head's."""
Rule = Callable[[Sequence[RoundCounts], float, int], Decision]


def counts_of(harmless: Mapping[str, Measurements]) -> Counts:
    """Collect the counts of comparisons whose true change is zero."""
    counts: Counts = {}
    for run in (run for measured in harmless.values() for run in measured.runs):
        for number in sorted({sample.round for sample in run.base.samples}):
            pair = [
                [sample.count for sample in side.samples if sample.round == number]
                for side in (run.base, run.head)
            ]
            counts.setdefault(run.name, []).append(pair)
    return counts


@dataclass(frozen=True)
class Noise:
    """The noise of one benchmark, in log units."""

    residuals: Sequence[float]
    """How far each sample is from the mean of its process."""
    offsets: Sequence[float]
    """The differences between the two processes of a harmless comparison.

    They still include their samples' own noise, so they err on the large side.
    """

    def scaled(self, factor: float) -> "Noise":
        return Noise([factor * x for x in self.residuals], [factor * x for x in self.offsets])

    def on_two_levels(self, step: float) -> "Noise":
        return Noise([*self.residuals, *(x + step for x in self.residuals)], self.offsets)


def noise_of(counts: Counts) -> dict[str, Noise]:
    """Split each benchmark's counts into noise within a process and noise between processes."""
    noises = {}
    for name, pairs in counts.items():
        residuals, offsets = [], []
        for pair in pairs:
            logs = [[math.log(count) for count in side] for side in pair]
            means = [statistics.fmean(side) for side in logs]
            offsets += [means[1] - means[0], means[0] - means[1]]
            for side, mean in zip(logs, means, strict=True):
                # Deviations from the mean of a few samples understate the noise.
                residuals += [(x - mean) * math.sqrt(len(side) / (len(side) - 1)) for x in side]
        noises[name] = Noise(residuals, offsets)
    return noises


def recorded_noise() -> list[Noise]:
    """The noise of each benchmark in counts.json."""
    return list(noise_of(json.loads(RECORDED.read_text())).values())


def first_look(rounds: Sequence[RoundCounts], threshold: float, rows: int) -> Decision:
    """The control: block when two pairs of samples are over the threshold."""
    if not rounds:
        return MoreSamples(2)
    base, head = map(statistics.fmean, rounds[0])
    return "regression" if head - base > math.log1p(threshold / 100) else "unchanged"


def with_calls(percent: float) -> Rule:
    """The rule for a benchmark whose probes all show this change in Python calls."""
    return functools.partial(decide, calls=[math.log1p(percent / 100)] * PROBES)


def simulate_benchmark(
    noise: Noise, percent: float, threshold: float, rows: int, draw: random.Random, rule: Rule
) -> CountVerdict:
    """Sample one benchmark whose true change is `percent`, until the rule gives a verdict."""
    rounds: list[RoundCounts] = []
    while isinstance(decision := rule(rounds, threshold, rows), MoreSamples):
        shift = math.log1p(percent / 100) + draw.choice(noise.offsets)
        base, head = (draw.choices(noise.residuals, k=decision.pairs) for _ in range(2))
        # A single pair that does not decide gets a second one in the same round.
        first = rounds.pop() if rounds and len(rounds[0][0]) == 1 else ((), ())
        rounds.append(([*first[0], *base], [*first[1], *(x + shift for x in head)]))
    return decision


def very_noisy(noise: Noise) -> list[Noise]:
    """Imitate three increasingly busy threads, and an allocator that flips between two levels."""
    stdev = statistics.pstdev(noise.residuals)
    scaled = [noise.scaled(target / stdev) for target in (0.005, 0.02, 0.1)]
    return [*scaled, noise.on_two_levels(0.14)]


@dataclass(frozen=True)
class Scenario:
    """A kind of report to simulate, and how often it may contain a given verdict."""

    title: str
    rows: int
    reports: int
    low: float
    high: float
    """At the default threshold, the share of reports must be at least `low`, and under `high`."""
    step: float = 0
    """The true change of one benchmark, as a multiple of the threshold."""
    noisy: bool = False
    rule: Rule = decide
    verdict: CountVerdict = "regression"

    def count(self, noises: Sequence[Noise], reports: int, threshold: float = THRESHOLDS[0]) -> int:
        """How many of these reports have a benchmark with this scenario's verdict."""
        draw = random.Random(self.title)
        noisy_benchmarks = very_noisy(noises[0]) if self.noisy else []
        hits = 0
        for report in range(reports):
            rows = [
                (noises[report % len(noises)], self.step * threshold),
                *((noise, 0) for noise in noisy_benchmarks),
            ]
            # If one benchmark has a true change, only its own verdict matters.
            others = 0 if self.step else self.rows - len(rows)
            rows += [(noises[index % len(noises)], 0) for index in range(others)]
            hits += any(
                simulate_benchmark(noise, percent, threshold, self.rows, draw, self.rule)
                == self.verdict
                for noise, percent in rows
            )
        return hits

    def holds(self, hits: int, reports: int) -> bool:
        """Whether this share of the reports meets the target."""
        return self.low <= hits / reports < self.high


SCENARIOS = [
    Scenario("Harmless, 20 rows", 20, 20_000, 0, 0.001),
    Scenario("Harmless, 500 rows", 500, 5_000, 0, 0.001),
    Scenario("Harmless, 20 rows, 4 very noisy", 20, 50_000, 0, 0.001, noisy=True),
    Scenario("Harmless, 500 rows, 4 very noisy", 500, 5_000, 0, 0.001, noisy=True),
    Scenario(
        "Control: 20 rows, 4 very noisy, first look decides",
        20,
        2_000,
        0.001,
        2,
        0,
        True,
        first_look,
    ),
    Scenario("One row of 20 is at 1.5 times the threshold", 20, 10_000, 0.99, 2, step=1.5),
    Scenario("One row of 500 is at 1.5 times the threshold", 500, 10_000, 0.99, 2, step=1.5),
    Scenario("One row of 20 is at half the threshold", 20, 10_000, 0, 0.01, step=0.5),
    Scenario("Harmless, 20 rows: any row flaky", 20, 5_000, 0, 0.01, verdict="flaky"),
    Scenario("Harmless, 20 rows with the same calls", 20, 20_000, 0, 0.001, rule=with_calls(0)),
    Scenario("Harmless, 20 rows with 10% more calls", 20, 5_000, 0, 0.001, rule=with_calls(10)),
    Scenario(
        "One row of 20 is at 1.5 times the threshold, with the same calls",
        20,
        10_000,
        0.99,
        2,
        step=1.5,
        rule=with_calls(0),
    ),
]
