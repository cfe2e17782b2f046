import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drcompile.config import Settings
from drcompile.judge.report import judge
from drcompile.models.measurements import read_measurements
from drcompile.models.profile import Function, Profile
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from tests.support.profiled_programs import TICKS, M, call, compiler, printing, row_of, run_of
from tests.support.reports import changed_by, measurements, report_of


def brief(row):
    return [(c.function, c.kind, c.base_calls, c.head_calls) for c in row.causes]


def test_a_new_call_is_blamed_instead_of_its_callers_or_callees():
    row = row_of(compiler(), compiler(printing()), edited=[102])
    assert brief(row) == [("Graph.__str__", "new_call", 0, 7)]
    (cause,) = row.causes
    assert cause.instructions == pytest.approx(7 * 4.5 * M, rel=0.01)
    assert (cause.caller, cause.caller_line, cause.caller_changed) == ("run_pass", 102, True)
    assert (cause.line, cause.changed) == (200, False)


@pytest.mark.parametrize(
    ("before", "after", "slower", "faster"),
    [
        (compiler(), compiler(printing()), ("Graph.__str__", "new_call", 0, 7), "gone"),
        (compiler(), compiler(passes=21), ("run_pass", "more_calls", 7, 21), "fewer_calls"),
        (compiler(), compiler(pass_own=6), ("run_pass", "dearer_calls", 7, 7), "cheaper_calls"),
    ],
)
def test_the_kinds_are_told_apart_in_both_directions(before, after, slower, faster):
    assert brief(row_of(before, after)) == [slower]
    row = row_of(after, before)
    assert brief(row) == [(slower[0], faster, slower[3], slower[2])]
    assert row.causes[0].instructions == pytest.approx(row.head_count - row.base_count, rel=0.02)


def test_moved_lines_do_not_matter_and_the_link_goes_to_the_edit():
    (cause,) = row_of(compiler(), compiler(pass_own=6, line=300), edited=[1, 304]).causes
    assert (cause.function, cause.kind) == ("run_pass", "dearer_calls")
    assert (cause.changed, cause.line) == (True, 304)


@pytest.mark.parametrize(("line", "changed"), [(99, False), (100, True), (109, True), (110, False)])
def test_a_function_is_changed_by_its_own_lines_only(line, changed):
    assert row_of(compiler(), compiler(pass_own=6), edited=[line]).causes[0].changed == changed


@pytest.mark.parametrize(
    ("before", "after"),
    [("old.py", "new.py"), ("/a/site-packages/lib.py", "/b/site-packages/lib.py")],
)
def test_a_function_is_matched_in_another_file_or_environment(before, after):
    row = row_of(compiler(call("fold", 9, file=before)), compiler(call("fold", 12, file=after)))
    assert brief(row) == [("fold", "dearer_calls", 7, 7)]
    assert row.causes[0].file == after


def test_a_harmless_edit_of_an_outer_function_takes_no_blame():
    row = row_of(compiler(), compiler(printing(), call("check", 4)), edited=[12, 102])
    assert brief(row) == [("run_pass", "dearer_calls", 7, 7)]


def test_a_new_wrapper_around_everything_takes_no_blame():
    before = call("start", 1, compiler())
    after = call("start", 1, call("timed", 0.1, compiler(printing()), line=700))
    assert brief(row_of(before, after, edited=[702])) == [("Graph.__str__", "new_call", 0, 7)]


def test_the_example_in_the_attribution_docstring():
    def compiling(*added):
        return call("compile", 80, call("run_pass", 15 / 7, *added, times=7))

    dump = call("dump", 2 / 7, call("format", 8 / 70, times=10))
    row = row_of(call("main", 5, compiling()), call("main", 5, call("timed", 1, compiling(dump))))
    costs = {cause.function: round(cause.instructions / M) for cause in row.causes}
    assert costs == {"dump": 10, "timed": 1}


def test_a_decorators_wrapper_is_skipped():
    def wrapped(inner):
        return call("timed.<locals>.wrapper", 0.01, inner, file="timing.py")

    row = row_of(
        call("start", 1, wrapped(compiler())),
        call("start", 1, wrapped(compiler(wrapped(printing())))),
    )
    assert brief(row) == [("Graph.__str__", "new_call", 0, 7)]
    assert row.causes[0].caller == "run_pass"


def test_a_removed_cache_is_one_cause_for_all_its_callers():
    def program(times):
        users = [call(f"user_{n}", 1, call("lookup", 0.1, times=times, line=400)) for n in range(6)]
        return compiler(*users)

    row = row_of(program(1), program(10), edited=[400])
    assert brief(row) == [("lookup", "more_calls", 42, 420)]
    assert row.causes[0].changed


def test_a_call_that_replaces_another_costs_the_difference():
    row = row_of(compiler(call("quick_sort", 10)), compiler(call("slow_sort", 14)))
    assert brief(row) == [("slow_sort", "new_call", 0, 7)]
    assert row.causes[0].instructions == pytest.approx(7 * 4 * M, rel=0.01)


def test_one_more_call_in_a_thousand_does_not_hide_the_cause_below_it():
    def program(times, cost):
        return call("main", 900, call("visit", 0.01, call("fold", cost), times=times))

    assert row_of(program(1000, 0.05), program(1001, 0.08)).causes[0].function == "fold"


def test_an_edit_that_slows_several_callees_is_the_cause():
    def program(cost):
        return compiler(*(call(f"part_{n}", cost) for n in range(5)))

    assert brief(row_of(program(1), program(2), edited=[101])) == [
        ("run_pass", "dearer_calls", 7, 7)
    ]


@pytest.mark.parametrize(
    ("before", "kind"),
    [([call("size", 0.001, times=1000, unseen=True)], "dearer_calls"), ([], "new_call")],
)
def test_a_function_too_short_to_be_sampled_is_still_found(before, kind):
    after = call("size", 0.004, times=1000, unseen=True)
    first = row_of(compiler(*before), compiler(after), seed=1).causes[0]
    assert (first.function, first.kind) == ("size", kind)


def test_causes_are_ranked_by_size_with_savings_last():
    def program(a, b, c):
        return compiler(call("small", a), call("saving", b), call("large", c))

    row = row_of(program(1, 9, 1), program(3, 5, 9))
    assert [cause.function for cause in row.causes] == ["large", "small", "saving"]
    assert sum(c.instructions for c in row.causes) == pytest.approx(7 * 6 * M, rel=0.05)


@pytest.mark.parametrize("after", [compiler(printing()), compiler(pass_own=4.5)])
def test_causes_add_up_under_sampling_noise(after):
    for seed in range(10):
        row = row_of(compiler(), after, seed=seed)
        assert row.causes[0].function in ("Graph.__str__", "run_pass")
        total = sum(cause.instructions for cause in row.causes)
        assert total == pytest.approx(row.head_count - row.base_count, rel=0.2)


def test_a_shared_helper_of_an_added_call_is_not_blamed():
    def program(times):
        copy = call("copy", 0.01, call("create", 0.05), times=100)
        return compiler(
            call("reorder", 0.1, copy, times=times), call("extract", 0.1, copy, times=4)
        )

    for seed in range(10):
        names = [cause.function for cause in row_of(program(1), program(2), seed=seed).causes]
        assert names[0] == "reorder"
        assert not {"copy", "create"} & set(names)


def test_sampling_noise_alone_gives_no_cause():
    causes = [row_of(compiler(), compiler(), seed=seed).causes for seed in range(10)]
    assert sum(map(bool, causes)) <= 1


def test_the_innermost_phase_takes_the_change():
    def program(guards, lowering):
        lower = call("GraphLowering.run", lowering, file="torch/_inductor/graph.py")
        backend = call(
            "compile_fx", 50, lower, file="/x/site-packages/torch/_inductor/compile_fx.py"
        )
        check = call("CheckFunctionManager.__init__", guards, file="torch/_dynamo/guards.py")
        return call("_compile", 800, backend, check, file="torch/_dynamo/convert_frame.py")

    assert row_of(program(50, 100), program(60, 130)).phases == {
        "Dynamo tracing": 0,
        "guards": 10 * M,
        "Inductor passes and caches": 0,
        "Inductor lowering": 30 * M,
    }
    assert row_of(compiler(), compiler(printing())).phases == {}


def test_a_broken_profile_leaves_the_verdict_alone():
    data = measurements(run_of(compiler(), compiler(printing()))).model_dump_json()
    broken = data.replace('"nodes":[[0,0,0]', '"nodes":[[5,0,0]', 1)
    whole, bare = (judge([read_measurements(d.encode())], Settings()) for d in (data, broken))
    assert whole.rows[0].causes
    assert bare.rows[0] == whole.rows[0].model_copy(update={"causes": [], "unprofiled": ["base"]})
    assert "profiling failed on base" in comment(bare, RenderContext())
    assert bare.outcome == "blocked"


@st.composite
def any_profile(draw):
    amounts, indices = st.sampled_from([0, 1, 7, 10**6, 2**55]), st.integers(0, 3)
    names = st.sampled_from(["a", "b", "c.<locals>.d"])
    spans = st.sampled_from([[], [(1, 5)], [(20, 30)]])
    function = st.builds(
        Function, name=names, file=names, spans=spans, calls=amounts, traced=amounts
    )
    nodes = [(0, 0, 1)]
    for index in range(draw(st.integers(0, 8))):
        nodes.append((draw(st.integers(0, index)), draw(indices), draw(amounts)))
    return Profile(
        functions=draw(st.lists(function, min_size=4, max_size=4)),
        nodes=nodes,
        edges=draw(st.lists(st.tuples(indices, indices, amounts, amounts), max_size=8)),
        ticks=draw(amounts),
    )


REGRESSED = changed_by(5)


def regressed_with(base, head):
    sides = {"base": base, "head": head}
    update = {s: getattr(REGRESSED, s).model_copy(update={"profile": p}) for s, p in sides.items()}
    return REGRESSED.model_copy(update=update)


@settings(max_examples=300)
@given(any_profile(), any_profile())
def test_no_valid_profile_changes_a_verdict_or_stops_the_comment(base, head):
    report = report_of(regressed_with(base, head), changed_lines={"a": [(1, 9)]})
    assert "1 Regression" in comment(report, RenderContext())


def deep_stack(slower):
    functions = [Function(name=name, file="lib.py", calls=1) for name in "abc"]
    nodes = [(0, 0, 0), *((index, 1 + index % 2, 10**5) for index in range(5_000))]
    return Profile(
        functions=functions, nodes=[*nodes, (5_000, 1, slower * 25 * 10**6)], ticks=TICKS
    )


def endless_wrappers(slower):
    calls = {"a": 0, "p.<locals>.b": 1 + slower, "q.<locals>.c": 1}
    return Profile(
        functions=[Function(name=name, file="lib.py", calls=n) for name, n in calls.items()],
        nodes=[
            (0, 0, 10**7),
            *((index, 2 - index % 2, 200 * slower * (index % 2)) for index in range(5_000)),
        ],
        edges=[(2, 1, 1 + 9 * slower, 1)],
        ticks=TICKS,
    )


def many_functions(slower):
    others = [Function(name=f"f{n}", file="lib.py", spans=[(10**6, 10**6)]) for n in range(2_000)]
    functions = [*(Function(name=name, file="lib.py", calls=1) for name in "ab"), *others]
    return Profile(functions=functions, nodes=[(0, 0, 10**6), (0, 1, slower * 50_000)], ticks=TICKS)


@pytest.mark.parametrize("profile", [deep_stack, endless_wrappers, many_functions])
def test_an_extreme_profile_does_not_hold_up_the_verdict(profile):
    edits = {"lib.py": [(line, line) for line in range(50_000 * (profile is many_functions))]}
    began = time.process_time()
    row = report_of(regressed_with(profile(0), profile(1)), changed_lines=edits).rows[0]
    # A tenth of this is enough, and work that grows with the square of the size takes longer.
    assert time.process_time() - began < 1.5
    assert row.causes[0].function.endswith("b")
