import itertools

import pytest

from drcompile.config import Rules
from drcompile.judge.verdict import UnfinishedError, judge_row, pairs_wanted
from drcompile.models.measurements import BenchmarkSamples, BreakOrRecompile, SideSamples
from tests.support.reports import CRASHES, around, changed_by, cycling, sampled, working

RULES = Rules(threshold=1)


def row_of(run, rules=RULES):
    return judge_row(run, rules, 20)


def test_a_clearly_unchanged_benchmark_stops_after_two_pairs():
    row = row_of(changed_by(0))
    assert (row.verdict, row.pairs, row.gates) == ("unchanged", 2, True)
    assert row.interval[0] < 0 < row.interval[1]


def test_a_regression_is_confirmed_in_a_second_process_however_large():
    run = changed_by(50)
    assert {sample.round for sample in run.head.samples} == {0, 1}
    row = row_of(run)
    assert (row.verdict, row.pairs, row.pairs_slower) == ("regression", 7, 7)
    assert row.interval[0] < 50 < row.interval[1]


def test_a_rise_that_fresh_processes_do_not_repeat_never_blocks():
    head = itertools.chain(itertools.islice(around(1.08e9), 2), around(1e9, seed=2))
    assert not row_of(sampled("model", around(1e9), head)).blocks


def test_a_borderline_benchmark_gets_all_rounds_and_no_more():
    assert row_of(changed_by(1.0)).pairs == 17


def test_a_faster_head_is_an_improvement():
    row = row_of(changed_by(-10))
    assert (row.verdict, row.blocks) == ("improvement", False)


def test_too_few_samples_give_no_verdict():
    run = changed_by(5)
    cut = run.model_copy(update={"head": SideSamples(samples=run.head.samples[:2])})
    with pytest.raises(UnfinishedError):
        row_of(cut)


def test_a_large_standard_deviation_is_flaky():
    run = sampled("model", cycling(187, 241, 241), cycling(251, 209, 197))
    row = row_of(run)
    assert (row.verdict, row.gates) == ("flaky", False)
    assert "standard deviation" in row.note


def test_a_change_far_beyond_the_noise_blocks():
    run = sampled("model", around(1e9, 0.05), around(2e9, 0.05, seed=1))
    assert row_of(run).verdict == "regression"


def by_round(*factors):
    sizes = zip(factors, (2, 5, 5, 5), strict=True)
    return itertools.chain(*(itertools.islice(around(1e6 * f), n) for f, n in sizes))


@pytest.mark.parametrize(
    "head",
    [
        cycling(1_030_000, 1_031_000, 1_030_500, 1_400_000, 1_029_000, 1_030_000, 1_030_200),
        cycling(1_050_000, 1_100_000, 3_000_000, 1_070_000, 1_200_000),
        by_round(1.1, 1.2, 1.15, 1.3),
    ],
    ids=["one outlier", "spikes", "depends on the hash seed"],
)
def test_a_slowdown_cannot_hide_in_the_noise_that_it_adds(head):
    assert row_of(sampled("model", around(1e6), head)).verdict == "regression"


def test_a_block_with_a_wide_interval_says_why():
    row = row_of(sampled("model", around(1e6), cycling(*[1_050_000] * 6, 3_000_000)))
    assert row.note.startswith("Even head's best sample is over the threshold.")


def test_noise_between_processes_on_both_sides_is_flaky():
    run = sampled("model", by_round(1, 1.04, 1.02, 1.05), by_round(1.1, 1.08, 1.2, 1.09))
    assert row_of(run).verdict == "flaky"


def test_a_thread_is_named_as_the_source_of_noise():
    base, head = (around(1e9, 0.1, seed, threads=["poller"]) for seed in (1, 2))
    assert "other threads (poller)" in row_of(sampled("model", base, head)).note


def test_two_levels_are_named_as_the_source_of_noise():
    base, head = cycling(6_110_000, 7_050_000), cycling(7_050_000, 6_110_000)
    assert "two clusters, 15% apart" in row_of(sampled("model", base, head)).note


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"graphs": 1, "graph_nodes": 100}, {"graphs": 1, "graph_nodes": 3}, "unchanged"),
        ({"graphs": 2}, {"graphs": 1}, "unchanged"),
        ({"child_processes": 0}, {"child_processes": 1}, "unchanged"),
        ({"graphs": 4, "graph_breaks": 3}, {"graphs": 1, "graph_breaks": 0}, "improvement"),
        ({"graph_nodes": 8, "recompiles": 3}, {"graph_nodes": 2, "recompiles": 0}, "improvement"),
        ({"graph_nodes": 400, "recompiles": 3}, {"graph_nodes": 2, "recompiles": 0}, "unchanged"),
    ],
)
def test_a_drop_is_an_improvement_only_if_no_work_was_skipped(before, after, verdict):
    row = row_of(sampled("model", around(1e9, work=before), around(1e8, work=after)))
    assert row.verdict == verdict
    assert {change.kind for change in row.work} == {k for k in before if before[k] != after[k]}


def test_graph_breaks_block_only_where_asked_and_only_once_confirmed():
    old = BreakOrRecompile(
        kind="graph_breaks", reason="print", file="a.py", line=1, source="print(x)"
    )
    moved = old.model_copy(update={"line": 5})
    new = BreakOrRecompile(
        kind="graph_breaks", reason="item", file="a.py", line=9, source="x.item()"
    )

    def judged(rules):
        base = around(1e9, work={"graph_breaks": 1}, sites=[old])
        head = around(1e9, work={"graph_breaks": 3}, sites=[moved, new])
        return row_of(sampled("model", base, head, rules), rules)

    shown, blocked = judged(RULES), judged(Rules(threshold=1, block_on=("graph_breaks",)))
    assert (shown.verdict, shown.pairs, shown.work[0].sites) == ("unchanged", 2, [new])
    assert (blocked.verdict, blocked.pairs) == ("regression", 4)


@pytest.mark.parametrize(
    ("fields", "verdict", "blocks"),
    [
        ({"base": working(), "head": CRASHES}, "failure", True),
        ({"base": CRASHES, "head": CRASHES}, "broken_trunk", False),
        ({"base": CRASHES, "head": working()}, "fixed", False),
        ({"base": CRASHES, "head": CRASHES, "edited": SideSamples()}, "fixed", False),
        ({"base": CRASHES, "head": working(), "added": True}, "new", False),
        ({"base": CRASHES, "head": CRASHES, "added": True}, "failure", True),
        ({"base": working(), "head": CRASHES, "edited": SideSamples()}, "changed", True),
        ({"base": working(), "head": CRASHES, "deleted": True}, "changed", True),
        ({"base": working(), "head": working(), "edited": CRASHES}, "failure", True),
        ({"base": working(), "head": working(), "deleted": True}, "removed", False),
        ({"base": CRASHES, "head": CRASHES, "deleted": True}, "removed", False),
        ({"skipped": "It needs a GPU."}, "skipped", False),
    ],
)
def test_verdicts_of_benchmarks_that_do_not_run_on_both_sides(fields, verdict, blocks):
    row = row_of(BenchmarkSamples(name="model", metric="instruction_count", **fields))
    assert (row.verdict, row.blocks) == (verdict, blocks)
    if blocks or verdict == "broken_trunk":
        assert row.error.endswith("ValueError: no good")


def test_deleting_the_benchmark_does_not_hide_its_regression():
    assert row_of(changed_by(5, deleted=True)).verdict == "regression"


def test_one_crash_is_tried_again():
    run = BenchmarkSamples(
        name="model", metric="instruction_count", base=working(), head=SideSamples(errors=["x"])
    )
    assert pairs_wanted(run, RULES, 20) > 0


def test_an_unstable_benchmark_is_reported_but_does_not_block():
    row = row_of(changed_by(5), Rules(threshold=1, unstable=True))
    assert (row.verdict, row.blocks, row.gates) == ("unstable", False, False)
    assert row.change_percent == pytest.approx(5, abs=0.3)


def test_a_benchmark_has_its_own_threshold():
    lenient = Rules(threshold=2)
    assert row_of(changed_by(1.5, rules=lenient), lenient).verdict == "unchanged"
    assert row_of(changed_by(1.5)).verdict == "regression"
