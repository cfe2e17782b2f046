import json

import pytest

from drcompile.config import Settings
from drcompile.judge.report import judge
from drcompile.models.measurements import BenchmarkSamples
from tests.support.reports import (
    CRASHES,
    MACHINE,
    changed_by,
    cycling,
    measurements,
    report_of,
    sampled,
)


def test_a_flaky_benchmark_does_not_hide_a_regression():
    noisy = sampled("noisy", cycling(187, 241, 241), cycling(251, 209, 197))
    report = report_of(noisy, changed_by(0, "calm"), changed_by(3, "steady"))
    assert report.outcome == "blocked"
    assert [(row.name, row.verdict) for row in report.rows] == [
        ("steady", "regression"),
        ("noisy", "flaky"),
        ("calm", "unchanged"),
    ]


def test_a_small_rise_across_the_suite_is_noted_and_passes():
    report = report_of(*(changed_by(0.45, f"row{n}", seed=n) for n in range(10)))
    assert report.outcome == "pass"
    assert (report.drift.rising, report.drift.rows) == (10, 10)
    assert report.drift.percent == pytest.approx(0.45, abs=0.1)


def test_noise_or_one_slower_benchmark_is_not_drift():
    calm = [changed_by(0, f"row{n}", seed=n) for n in range(10)]
    assert report_of(*calm, changed_by(0.7, "one")).drift is None


@pytest.mark.parametrize(
    ("runs", "fields", "message"),
    [
        ([], {}, "No benchmark"),
        (
            [BenchmarkSamples(name="a", metric="m", base=CRASHES, head=CRASHES)],
            {},
            "Nothing was measured",
        ),
        ([BenchmarkSamples(name="a", metric="m", skipped="No GPU")], {}, "Nothing was measured"),
        ([BenchmarkSamples(name="a", metric="m")], {}, "too few samples"),
        ([changed_by(0, "a")], {"selected": ["a", "b"]}, "too few samples to judge b"),
        ([changed_by(0, "a")], {"selected": ["a", "b"], "shards": 2}, "Shard 2 of 2 is missing"),
        ([changed_by(0, "a")] * 2, {}, "Measured twice"),
        ([changed_by(0)], {"informative": False}, "is meaningless"),
        ([changed_by(0)], {"error": "No counter."}, "No counter."),
    ],
)
def test_nothing_measured_is_never_a_pass(runs, fields, message):
    report = report_of(*runs, **fields)
    assert report.outcome == "error"
    assert message in report.error


@pytest.mark.parametrize("other", [{"machine": "aarch64"}, {"counter": "hardware"}])
def test_sides_from_different_machines_or_counters_are_not_compared(other):
    report = report_of(changed_by(5), head_environment=MACHINE.model_copy(update=other))
    assert (report.outcome, report.rows) == ("error", [])
    assert "one machine" in report.error


def test_shards_join_into_one_report():
    common = {"selected": ["a", "b"], "shards": 2}
    first = measurements(changed_by(0, "a"), shard=1, **common)
    second = measurements(changed_by(5, "b"), shard=2, **common)
    assert [row.name for row in judge([second, first], Settings()).rows] == ["b", "a"]
    other_commit = second.model_copy(update={"head": "f" * 40})
    assert "disagree" in judge([first, other_commit], Settings()).error


def test_the_json_has_the_public_fields_and_nulls():
    gone = BenchmarkSamples(name="broken", metric="m", base=CRASHES, head=CRASHES)
    data = json.loads(report_of(changed_by(5), gone).model_dump_json())
    assert (data["format"], data["outcome"], len(data["base"])) == (1, "blocked", 40)
    slower, broken = data["rows"]
    assert slower["head_count"] / slower["base_count"] - 1 == pytest.approx(
        slower["change_percent"] / 100, abs=1e-5
    )
    absent = ("base_count", "head_count", "change_percent", "interval")
    assert [broken[key] for key in absent] == [None] * 4
    assert (broken["verdict"], broken["metric"], broken["causes"]) == ("broken_trunk", "m", [])
