"""The totals of the costs other than instructions, and their creep."""

import functools
import itertools
from dataclasses import replace

import pytest

from drcompile.config import Rules, Settings
from drcompile.judge.verdict import judge_row
from drcompile.models.history import (
    MAX_BENCHMARKS,
    Record,
    RecordedCost,
    RecordedResult,
    file_text,
    read_file,
)
from drcompile.models.history_summary import Summary, read_summary
from drcompile.trend.chain import extended, trend
from drcompile.trend.cost_chain import MAX_INCREASES
from drcompile.trend.cost_creep import creeping_costs, notable_costs
from drcompile.trend.creep import checks_due
from drcompile.trend.measures import followed
from drcompile.trend.records import bridged, checked_costs, merged, recounted, result_of
from drcompile.trend.replay import blockers
from tests.support.history.modelled import with_costs
from tests.support.history.trunk import FLAKY, anchor, chain, cost_step, record, step
from tests.support.reports import CALM

BLOCKING = Settings.model_validate({"block-on": ["kernels", "memory", "waiting", "growth"]})


def summary_of(records, anchors=()):
    return trend(records, anchors).summary


def added(records, anchors=()):
    costs = summary_of(records, anchors).benchmarks["a"].costs
    return {name: total.added for name, total in costs.items() if total.added}


def rises(records):
    benchmark = summary_of(records).benchmarks["a"]
    return {rise.at.position: rise.added for rise in benchmark.cost_rises}


def checked(records, check):
    return [*records[:-1], records[-1].model_copy(update={"checks": {"a": check}})]


def kernels(*amounts):
    return [cost_step(kernel_count=pair) for pair in itertools.pairwise(amounts)]


def test_a_record_holds_each_measure_once_and_leaves_out_zeros():
    base = {"objects_kept": 10, "memory_peak": 5e7, "kernel_count": 0, "graph_breaks": 0}
    run = with_costs(CALM, base, base | {"objects_kept": 5000, "graph_breaks": 1})
    result = result_of(judge_row(run, Rules(threshold=1), 1), run, quarantined=False)
    assert (result.warnings, result.more_work) == (("graph_breaks", "memory"), False)
    assert result.costs == {
        "graph_breaks": RecordedCost(0, 1, "breaks", rose=True),
        "objects_kept": RecordedCost(10, 5000, "objects", rose=True),
        "memory_peak": RecordedCost(5e7, 5e7, "bytes"),
    }


def test_a_check_says_zero_for_a_cost_that_is_gone_but_not_for_one_that_failed():
    run = with_costs(CALM, *[{"kernel_count": 0, "gc_runs": 5}] * 2)
    rules = BLOCKING.rules("a")
    moved = ["kernel_count", "growth", "waiting", "gc_runs"]
    found = checked_costs(judge_row(run, rules, 1), run, rules, moved)
    assert {name: cost.head for name, cost in found.items()} == {"kernel_count": 0, "growth": 0}


def test_costs_survive_a_recount_a_bridge_and_a_merge():
    own, across = cost_step(rose=["gc_runs"], gc_runs=(9, 30)), cost_step(base=0, gc_runs=(5, 30))
    assert recounted(own, step(0.6)).costs == own.costs
    both = bridged(own, across)
    assert (both.costs, both.warnings) == (across.costs, ("gc",))
    assert bridged(own, FLAKY).warnings == ("gc",)
    first = record(1, own, checks={"a": cost_step(base=0, kernel_count=(1, 2))})
    kept = merged(first, record(1, 0, checks={"a": across}))
    assert (kept.steps["a"], sorted(kept.checks["a"].costs)) == (own, ["gc_runs", "kernel_count"])


def test_the_largest_suite_fits_with_every_measure_in_its_steps_and_checks():
    big = dict.fromkeys(followed(), (123456789012.0, 123456789012.5))
    large = {"startup_instructions", "growth", "memory_peak", "memory_kept"}
    amounts = {name: pair if name in large else (12345.0, 12346.0) for name, pair in big.items()}
    result = cost_step(0.123456, base=0, **amounts)
    names = [f"a_model_with_a_long_name_{number:04}[inductor]" for number in range(MAX_BENCHMARKS)]
    results = dict.fromkeys(names, result)
    whole = record(1, results, checks=results)
    assert read_file(Record, file_text(whole), "") == whole


def test_a_summary_extended_record_by_record_is_that_of_all_records():
    steps = [*kernels(10, 12, 15, 12), FLAKY, cost_step(base=3, rose=["waiting"], waiting=(0, 1))]
    records = checked(chain(*steps), cost_step(base=0, kernel_count=(10, 13)))
    stored = functools.reduce(
        lambda summary, new: read_summary(file_text(extended(summary, new))), records, Summary()
    )
    assert stored == summary_of(records)
    assert (added(records), rises(records)) == (
        {"kernel_count": 3, "waiting": 1},
        {1: {"kernel_count": 2}, 5: {"waiting": 1}},
    )


def test_creep_is_reported_and_ended_only_by_a_check():
    records = chain(*kernels(100, 103, 106))
    before = summary_of(records)
    assert (list(checks_due(before, BLOCKING)), creeping_costs(before, BLOCKING)) == (["a"], {})
    assert checks_due(before, Settings()) == {}

    denied = summary_of(checked(records, cost_step(base=0, kernel_count=(100, 104))))
    assert (checks_due(denied, BLOCKING), creeping_costs(denied, BLOCKING)) == ({}, {})

    records = checked(records, cost_step(base=0, kernel_count=(100, 106)))
    after = summary_of(records)
    assert (checks_due(after, BLOCKING), list(creeping_costs(after, BLOCKING))) == ({}, ["a"])
    assert creeping_costs(after, Settings()) == {}
    assert creeping_costs(summary_of(records, [anchor(2)]), BLOCKING) == {}
    assert added(records, [anchor(1)]) == {"kernel_count": 3}

    fixed = summary_of([*records, record(3, cost_step(kernel_count=(106, 100)))])
    assert list(checks_due(fixed, BLOCKING)) == list(creeping_costs(fixed, BLOCKING)) == ["a"]


@pytest.mark.parametrize(("head", "due"), [(900, False), (1200, True)])
def test_creep_must_pass_the_floor(head, due):
    summary = summary_of(
        chain(cost_step(objects_kept=(10, 500)), cost_step(objects_kept=(500, head)))
    )
    assert bool(checks_due(summary, BLOCKING)) == due


def test_a_noisy_measure_moves_only_by_clear_rises_and_their_reverts():
    noise = [cost_step(waiting=pair) for pair in [(1, 1.15), (1, 1.9), (1.8, 1)] * 3]
    assert added(chain(*noise)) == {}
    rise = cost_step(rose=["waiting"], waiting=(1, 2))
    disturbed_base, revert = cost_step(waiting=(3, 2)), cost_step(waiting=(2.1, 1))
    assert added(chain(rise, disturbed_base)) == {"waiting": 1}
    assert (added(chain(rise, revert)), rises(chain(rise, revert))) == ({}, {})
    assert added(checked(chain(rise), cost_step(base=0, waiting=(1, 1.1)))) == {}


def test_the_noise_of_an_exact_measure_is_put_down_to_no_commit():
    records = chain(*[cost_step(startup_instructions=(10e9, 10.04e9))] * 3)
    assert (rises(records), notable_costs(summary_of(records), BLOCKING)) == ({}, {})


def test_growth_is_checked_again_when_the_count_falls():
    grew = cost_step(2, rose=["growth"], growth=(1e9, 3e9))
    records = checked(chain(grew), replace(grew, base=record(1, 0).previous.commit))
    assert checks_due(summary_of([*records, record(2, 0)]), BLOCKING) == {}
    records.append(record(2, -2))
    assert list(checks_due(summary_of(records), BLOCKING)) == ["a"]
    assert added(checked(records, cost_step(base=0, growth=(0, 0)))) == {}


def test_overlapping_records_count_a_rise_once():
    first = record(1, cost_step(kernel_count=(10, 14), graph_breaks=(0, 1)))
    records = [first, record(2, cost_step(kernel_count=(10, 15)), previous=0)]
    assert added(records) == {"kernel_count": 5}
    assert rises(records) == {1: {"kernel_count": 4}, 2: {"kernel_count": 1}}


def test_a_check_adds_to_what_rose_before_the_benchmark_was_rewritten():
    records = chain(*kernels(100, 104), RecordedResult("changed", None, 5), *kernels(100, 103))
    assert added(checked(records, cost_step(base=2, kernel_count=(100, 102)))) == {
        "kernel_count": 6
    }


def test_many_rises_of_one_measure_do_not_push_out_another():
    records = chain(cost_step(graph_breaks=(0, 1)), *kernels(*range(100, 200, 5)))
    kept = rises(records)
    assert (len(kept), kept[1]) == (MAX_INCREASES, {"graph_breaks": 1})


def test_a_measure_of_a_later_release_is_read_and_ignored():
    later = step(0, warnings=("later",), costs={"later": RecordedCost(1, 9, "things", rose=True)})
    stored = read_file(Record, file_text(record(1, later)), "")
    assert (stored.steps["a"], added([stored]), blockers(stored, BLOCKING)) == (later, {}, [])


@pytest.mark.parametrize(
    ("fields", "block_on", "blocked"),
    [
        ({"warnings": ("gc",)}, ("gc",), True),
        ({"warnings": ("gc",), "more_work": True}, ("kernels",), False),
        ({"more_work": True}, ("kernels",), True),
        ({"more_work": True}, (), False),
    ],
)
def test_the_replay_blocks_on_the_costs_that_are_named_now(fields, block_on, blocked):
    settings = Settings.model_validate({"block-on": list(block_on)})
    assert bool(blockers(record(1, step(0, **fields)), settings)) == blocked
