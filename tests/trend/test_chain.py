import contextlib
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drcompile.config import Settings
from drcompile.config_file import parse_settings
from drcompile.models.history import LandedCommit, RecordedOverride, RecordedResult, file_text
from drcompile.models.history_summary import Summary, read_summary
from drcompile.trend.chain import NeedsRecordsError, extended, trend
from drcompile.trend.creep import checks_due, creeping, silent
from drcompile.trend.replay import blockers
from tests.support.history.trunk import (
    BROKEN,
    FAILURE,
    FLAKY,
    PLATFORM,
    anchor,
    chain,
    mark,
    record,
    sha,
    step,
)

SETTINGS = Settings()


def state_of(records, anchors=(), name="a"):
    return trend(records, anchors).summary.benchmarks[name]


def blamed(records, anchors=()):
    return [rise.at.position for rise in state_of(records, anchors).rises]


def test_ratios_multiply_and_only_significant_changes_are_listed():
    records = chain(0.1, 0.6, -0.1, 4, 0.2)
    assert state_of(records).level == pytest.approx(1.001 * 1.006 * 0.999 * 1.04 * 1.002)
    assert blamed(records) == [4, 2]


def test_a_revert_takes_its_rise_off_the_list():
    assert blamed(chain(4, 0.6, 100 / 1.04 - 100)) == [2]


def test_a_new_platform_is_marked_without_changing_the_level():
    other = PLATFORM.model_copy(update={"python": "3.13.1"})
    doubled = RecordedResult("unchanged", 2 * 10**9, 2 * 10**9, 0.0, (-0.1, 0.1))
    history = trend(
        [record(1, 0), record(2, doubled, platform=other), record(3, 0, platform=other)]
    )
    assert [entry.moved for entry in history.entries] == [[], ["python: 3.12.3 → 3.13.1"], []]
    assert [point.level for point in history.points["a"]] == [1, 1, 1]


@pytest.mark.parametrize(("first", "own", "culprits"), [(3, 0, [2]), (0, 3, [3]), (2, 3, [3, 2])])
def test_two_writers_from_one_record_count_each_step_once(first, own, culprits):
    both = 100 * ((1 + first / 100) * (1 + own / 100) - 1)
    records = [record(1, 0), record(2, first), record(3, both, previous=1)]
    assert state_of(records).creep_percent == pytest.approx(both)
    assert blamed(records) == culprits
    assert [[c.pull for c in entry.changes] for entry in trend(records).entries] == [[1], [2], [3]]


@given(st.lists(st.tuples(st.floats(-5, 5), st.integers(1, 4)), min_size=1, max_size=12))
def test_any_overlap_gives_the_true_level(commits):
    levels, records = [1.0], []
    for position, (percent, back) in enumerate(commits, 1):
        levels.append(levels[-1] * (1 + percent / 100))
        previous = max(position - back, 0)
        records.append(record(position, 100 * (levels[-1] / levels[previous] - 1), previous))
    assert [point.level for point in trend(records).points["a"]] == pytest.approx(levels[1:])


_STEPS = [step(0.1), step(0.6), step(-0.6), step(7), FAILURE, BROKEN, FLAKY]
_STEPS += [
    RecordedResult("fixed", None, 9),
    RecordedResult("changed", 9),
    RecordedResult("removed"),
    RecordedResult("new", None, 9),
]


@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "b.py"]), st.sampled_from(_STEPS)), max_size=9)
)
def test_appending_to_the_stored_summary_equals_reading_everything(steps):
    summary, records = Summary(), chain(*steps)
    for count, new_record in enumerate(records, 1):
        whole = trend(records[:count]).summary
        with contextlib.suppress(NeedsRecordsError):
            assert extended(summary, new_record) == whole
        summary = read_summary(file_text(whole))
        assert summary == whole


def test_a_slowdown_during_a_breakage_is_blamed_on_the_whole_range():
    records = chain(0, FAILURE, BROKEN, step(4, "fixed", base=1))
    assert (state_of(records[:3]).broken, state_of(records[:3]).broken_since) == (True, mark(2))
    benchmark = state_of(records)
    assert (benchmark.broken, benchmark.fixed_at, benchmark.silence) == (False, mark(4), None)
    (rise,) = benchmark.rises
    assert (rise.base, rise.commits, rise.percent) == (sha(1), 3, 4)
    assert [change.pull for change in rise.changes] == [2, 3, 4]
    assert blockers(records[3], SETTINGS) == []


def test_benchmarks_keep_their_creep_while_their_file_does_not_import():
    records = chain(3, FAILURE, {"bench.py": BROKEN}, step(0, "fixed", base=1))
    assert state_of(records[:3]).broken
    assert list(trend(records).summary.benchmarks) == ["a"]
    assert state_of(records).creep_percent == pytest.approx(3)
    assert list(trend(chain(3, {"b": 0})).summary.benchmarks) == ["b"]


def test_a_rewritten_benchmark_is_a_gap_and_is_checked_from_there():
    records = chain(3, RecordedResult("changed", 5), 3)
    benchmark = state_of(records)
    assert (benchmark.anchor, benchmark.footing) == (mark(0), mark(2))
    assert [point.gap for point in trend(records).points["a"]] == [False, True, False]
    checked = record(3, 3, checks={"a": step(2.5, base=2)})
    assert state_of([*records[:2], checked]).level == pytest.approx(1.03 * 1.025)


@pytest.mark.parametrize(("measured", "alarm"), [(5.4, ["a"]), (3.0, [])])
def test_only_a_measurement_against_the_anchor_raises_the_alarm(measured, alarm):
    before = trend(chain(*[0.6] * 9)).summary
    assert (list(checks_due(before, SETTINGS)), creeping(before, SETTINGS)) == (["a"], {})
    last = record(9, 0.6, checks={"a": step(measured, base=0)})
    after = trend([*chain(*[0.6] * 8), last]).summary
    assert (checks_due(after, SETTINGS), list(creeping(after, SETTINGS))) == ({}, alarm)
    assert after.benchmarks["a"].creep_percent == pytest.approx(measured)


def test_a_fall_under_the_budget_is_checked_before_the_alarm_ends():
    summary = trend([record(1, 6, checks={"a": step(6, base=0)}), record(2, -3)]).summary
    assert list(checks_due(summary, SETTINGS)) == list(creeping(summary, SETTINGS)) == ["a"]


def test_an_anchor_that_no_longer_builds_does_not_hide_creep():
    summary = trend([record(1, 6, checks={"a": RecordedResult("fixed", base=sha(0))})]).summary
    assert creeping(summary, SETTINGS)["a"].footing == mark(1)


def test_a_check_is_due_every_fifty_records():
    assert checks_due(trend(chain(*[0] * 49)).summary, SETTINGS) == {}
    assert list(checks_due(trend(chain(*[0] * 50)).summary, SETTINGS)) == ["a"]


def test_the_budget_can_be_set_for_one_benchmark():
    settings = parse_settings(
        b'[tool.drcompile]\ncreep-budget = "2%"\n[tool.drcompile.benchmarks.b]\ncreep-budget = "9%"'
    )
    assert list(checks_due(trend(chain({"a": 3, "b": 6})).summary, settings)) == ["a"]


def test_the_last_move_of_an_anchor_wins_for_its_benchmarks():
    records = chain(*[{"a": 2, "b": 2}] * 3)
    anchors = [anchor(3), anchor(1, "a")]
    assert state_of(records, anchors).creep_percent == pytest.approx(4.04)
    assert sorted(blamed(records, anchors)) == [2, 3]
    assert state_of(records, anchors, "b").creep_percent == 0


def test_an_increase_over_many_commits_keeps_its_overridden_commit():
    wide = record(20, 3, previous=0)
    given = LandedCommit(
        commit=sha(1), subject="Slow", override=RecordedOverride(by="maintainer", reason="why")
    )
    wide = wide.model_copy(update={"changes": [given, *wide.changes[1:]]})
    assert state_of([wide]).rises[0].changes[0] == given


def test_a_benchmark_is_listed_after_a_week_of_not_gating():
    quarantined = step(0, quarantined=True)
    first = {"a": FLAKY, "b": quarantined, "c": FAILURE, "d": RecordedResult("skipped")}
    second = first | {"a": FAILURE, "c": RecordedResult("fixed", None, 5)}
    summary = trend(chain(first, second)).summary
    assert silent(summary, mark(8).date - timedelta(hours=1)) == {}
    listed = silent(summary, mark(8).date)
    assert {name: benchmark.silence for name, benchmark in listed.items()} == {
        "a": "broken",
        "b": "quarantined",
    }


@pytest.mark.parametrize("trouble", [record(2, {"b.py": BROKEN}), record(2, {}, error="No")])
def test_a_skipped_benchmark_does_not_stay_broken_after_a_bad_commit(trouble):
    benchmark = state_of(
        [record(1, RecordedResult("skipped")), trouble, record(3, RecordedResult("skipped"))]
    )
    assert (benchmark.broken, benchmark.silence) == (False, None)


def test_a_file_that_imports_again_is_not_kept_broken_by_another():
    records = chain({"a.py": BROKEN, "b.py": BROKEN}, {"a": 0, "b.py": BROKEN})
    assert list(trend(records).summary.benchmarks) == ["a", "b.py"]


def test_a_regression_right_after_a_flaky_record_counts_as_blocked():
    assert blockers(record(3, step(4, "regression", base=1)), SETTINGS) == ["a"]
    assert blockers(record(3, step(4, "unchanged", base=1)), SETTINGS) == []
