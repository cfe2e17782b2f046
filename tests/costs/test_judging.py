"""When a cost warns or blocks, from chosen amounts."""

import pytest

from drcompile.config import Rules
from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.gate.state.blocking_rows import blocking_rows_of, count_exceeding
from drcompile.judge.cost_evidence import largest_rises
from drcompile.judge.costs import costs_in_doubt, limits
from drcompile.measure.cost_parts import unexplained, with_evidence
from drcompile.models.costs import Evidence, Part, Place
from drcompile.models.measurements import BenchmarkSamples, Probe, SideSamples, read_measurements
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from drcompile.worker.collect.decorator import COMPILE_TIME
from drcompile.worker.costs.line_sampler import by_stack
from drcompile.worker.costs.memory import never_undone
from drcompile.worker.costs.readings import line_parts
from tests.support.reports import changed_by, measurements, report_of


def settings(text=""):
    return parse_settings(f"[tool.drcompile]\n{text}".encode())


def with_costs(percent=0, **amounts):
    """A benchmark of a billion instructions. Each measure is given as base's and head's amounts."""
    sides = [{name: pair[side] for name, pair in amounts.items()} for side in (0, 1)]
    return changed_by(percent).with_costs(*(SideSamples(costs=side) for side in sides))


def row_of(run, text=""):
    return report_of(run, settings=settings(text)).rows[0]


@pytest.mark.parametrize(
    ("amounts", "warnings"),
    [
        ({"kernel_count": ([20, 20], [21, 21])}, ["kernels"]),
        ({"kernel_count": ([100, 100], [102, 102])}, []),
        ({"kernel_count": ([20, 21], [21, 21])}, []),
        ({"kernel_count": ([20], [40])}, []),
        ({"objects_kept": ([10, 10], [900, 900])}, []),
        ({"child_cpu": ([2, 2.6, 2.1, 2, 2], [3, 3.1, 3.9, 3, 3])}, ["child_cpu"]),
        ({"child_cpu": ([2, 2, 2, 2], [3, 3, 3, 3])}, []),
        ({"child_cpu": ([2, 2, 2, 2, 2], [4, 4, 2.1, 4, 4])}, []),
        ({"child_cpu": ([2, 2, 2, 2, 5], [3, 3, 3, 3, 3])}, []),
        ({"startup_cpu": ([4.99, 4.71, 7.08, 7.2, 7.26], [6.61, 6.28, 7.24, 7.21, 7.27])}, []),
        ({"startup_cpu": ([5, 7, 7, 5, 5], [7.5, 7.5, 7.5, 10.5, 7.5])}, ["startup"]),
        ({"waiting": ([0] * 5, [0.05] * 5)}, []),
        ({"guard_latency_us": ([10] * 5, [90] * 5)}, []),
    ],
)
def test_only_a_clear_and_confirmed_rise_warns(amounts, warnings):
    row = row_of(with_costs(**amounts))
    assert (row.verdict, row.warnings) == ("unchanged", warnings)


def test_a_rise_asks_for_more_runs_until_it_is_confirmed_or_gone():
    def doubts(base, head):
        return costs_in_doubt(with_costs(waiting=(base, head)), Rules(threshold=1))

    assert doubts([1], [2]) == doubts([1] * 4, [2] * 4) == {"waiting"}
    assert doubts([1, 1], [2, 1.1]) == doubts([1] * 5, [2] * 5) == doubts([1], [1.1]) == set()


@pytest.mark.parametrize(("calls", "in_step"), [(1300, True), (1010, False)])
def test_a_rise_in_step_with_the_compile_needs_no_further_run_unless_it_blocks(calls, in_step):
    base, head = (
        SideSamples(probes=[Probe(calls=made)], costs={"gc_objects": [examined]})
        for made, examined in ((1000, 50_000), (calls, 70_000))
    )
    run = BenchmarkSamples(name="model", metric=COMPILE_TIME, base=base, head=head, probe_only=True)
    warns, blocks = Rules(threshold=1), Rules(threshold=1, block_on=("gc",))
    assert costs_in_doubt(run, warns) == (set() if in_step else {"gc_objects"})
    assert costs_in_doubt(run, blocks) == {"gc_objects"}

    confirmed = run.with_costs(base, head)
    assert unexplained(confirmed, blocks) == ([] if in_step else ["gc_objects"])
    found = with_evidence(confirmed, blocks).evidence["gc_objects"]
    assert ["30% more Python calls" in each.name for each in found] == [True] * in_step


def test_a_deep_stack_is_cut_to_the_innermost_line_of_each_folder():
    deep = [("/app/model.py", 3), *[("/lib/a.py", 1), ("/lib/b.py", 2)] * 200]
    (part,) = line_parts({(*deep, ("/lib/c.py", 7)): 1, (*deep[:9], ("/lib/c.py", 7)): 2})
    assert (part["stack"], part["amount"]) == ([("/app/model.py", 3, ""), ("/lib/c.py", 7, "")], 3)


def test_only_the_costs_in_block_on_block():
    run = with_costs(kernel_count=([2, 2], [3, 3]), gc_runs=([10, 10], [90, 90]))
    report = report_of(run, settings=settings('block-on = ["GC"]'))
    assert report.rows[0].warnings == ["kernels", "gc"]
    assert comment(report, RenderContext()).startswith("## ❌ 1 Regression, 1 Warning\n")
    assert row_of(run, 'block-on = ["graph_breaks"]').verdict == "unchanged"


def test_a_cost_is_shown_by_the_measure_that_rose():
    row = row_of(with_costs(memory_peak=([5e6], [5e6]), objects_kept=([0, 0], [5000, 5000])))
    assert dict(row.costs["memory"]) == {"base": 0, "head": 5000, "unit": "objects"}
    assert dict(row.costs["memory_peak"]) == {"base": 5e6, "head": 5e6, "unit": "bytes"}


def test_a_cost_in_block_on_that_was_not_measured_or_confirmed_is_named():
    run = with_costs(kernel_count=([2], [9]), gc_runs=([1], [1]))
    note = row_of(run, 'block-on = ["kernels", "gc", "waiting", "growth"]').note
    assert note == "Not checked, since a run that measures them failed: `kernels`, `waiting`."


def test_a_slower_call_does_not_warn_of_start_up_as_well():
    def warnings(percent, warm_up):
        rose = {"startup_instructions": ([1.2e9] * 2, [1.7e9] * 2)}
        return row_of(with_costs(percent, **rose, startup_warm_up=([1e9], [warm_up]))).warnings

    assert warnings(50, 1.5e9) == []
    assert warnings(0, 1.5e9) == warnings(50, 1e9) == ["startup"]


def test_a_wait_that_the_warm_up_only_repeats_is_reported_once():
    at_start = {"startup_waiting": ([1] * 5, [2] * 5)}
    for in_call, measure in (([2] * 5, "waiting"), ([1] * 5, "startup_waiting")):
        row = row_of(with_costs(waiting=([1] * 5, in_call), **at_start))
        assert [rise.measure for rise in row.rises] == [measure]


def test_memory_that_stays_is_told_from_memory_that_is_freed():
    kept, small, large = ((("model.py", line),) for line in (1, 2, 3))
    changes = [(large, 300), (large, 200), (kept, 80), (small, 9), ((), -5), ((), -495)]
    assert by_stack(never_undone(changes)) == {kept: 80, small: 4}


@pytest.mark.parametrize(
    ("amounts", "verdict"),
    [
        ({"child_cpu": ([1] * 5, [2] * 5)}, "unchanged"),
        ({"startup_once": ([1e10], [1.02e10])}, "unchanged"),
        ({"startup_once": ([1e10], [1.001e10]), "child_cpu": ([1], [1])}, "improvement"),
    ],
)
def test_work_that_moved_into_another_cost_is_no_improvement(amounts, verdict):
    row = row_of(with_costs(-20, **amounts))
    assert (row.verdict, "may have moved" in (row.note or "")) == (verdict, verdict == "unchanged")


def test_an_override_covers_a_cost_up_to_its_threshold_and_no_other_cost():
    def blocking(seconds, kernels=2):
        run = with_costs(child_cpu=([1] * 5, [seconds] * 5), kernel_count=([2] * 2, [kernels] * 2))
        blocks = settings('block-on = ["child_cpu", "kernels"]')
        return blocking_rows_of(report_of(run, settings=blocks))

    later = [blocking(5), blocking(11.5), blocking(14), blocking(10, kernels=3)]
    assert [count_exceeding([blocking(10)], rows) for rows in later] == [0, 0, 1, 1]
    assert count_exceeding([blocking(1, kernels=3)], blocking(1.3, kernels=3)) == 1


def test_a_project_can_change_thresholds_and_floors():
    run = with_costs(objects_kept=([1000] * 2, [1500] * 2))
    floor = "costs.objects-kept.floor = 100\n"
    strict = "[tool.drcompile.benchmarks.model]\ncosts.memory.threshold = "
    texts = ["", floor, f'{floor}{strict}"60%"', f'{floor}{strict}"40%"']
    assert [row_of(run, text).warnings for text in texts] == [[], ["memory"], [], ["memory"]]


def test_a_benchmark_s_table_changes_only_the_limits_that_it_names():
    shared = 'costs.waiting.threshold = "200%"\ncosts.memory_peak.threshold = "5%"\n'
    own = 'costs.waiting.floor = 2\ncosts.memory.threshold = "50%"'
    rules = settings(f"{shared}[tool.drcompile.benchmarks.model]\n{own}").rules("model")
    assert (limits(rules, "waiting"), limits(rules, "memory_peak")) == ((2, 2), (0.5, 16e6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('costs.memroy.threshold = "5%"', 'Did you mean "memory"'),
        ("costs.memory.floor = 5", "Set a floor for memory_peak or objects_kept or memory_kept"),
        ("costs.waiting.threshold = 5", 'Write "5%"'),
        ("costs.waiting.floor = -1", "greater than or equal to 0"),
        ("costs.waiting.flor = 1", r'costs.waiting\] has no setting "flor"'),
    ],
)
def test_a_bad_limit_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        settings(text)


def test_a_new_import_is_charged_for_what_it_imports():
    def imports(*rows):
        return [Part(name, Place(name=name), amount, parent) for name, amount, parent in rows]

    old = ("model", 50, ""), ("json", 5, "model")
    new = ("plots", 1, "model"), ("fonts", 40, "plots"), ("cache", 30, "fonts")
    found = largest_rises(imports(*old), imports(*old, *new))
    assert found == [Evidence(name="plots", base=0, head=71)]


def test_evidence_survives_the_measurements_file_and_stays_text():
    hostile = Evidence(name="<b>@octo</b> `x`", detail="`` </details>", base=0.5, head=2)
    run = with_costs(child_cpu=([1] * 5, [2] * 5))
    run = run.model_copy(update={"evidence": {"child_cpu": [hostile]}})
    (run,) = read_measurements(measurements(run).model_dump_json().encode()).runs
    assert (
        "- `child_cpu`: CPU time of child processes 1.00 s → 2.00 s.\n"
        "  - \\<b\\>@&#8288;octo\\</b\\> `x` (0.50 s → 2.00 s): ``` `` </details> ```"
    ) in comment(report_of(run), RenderContext())
