"""Which line of a model is charged for a change."""

import pytest

from drcompile.cli.output import print_out
from drcompile.explain.expensive_lines import expensive_lines
from drcompile.explain.traced_causes import traced_causes
from drcompile.explain.traced_diff import diff_traced
from drcompile.models.measurements import BreakOrRecompile
from drcompile.models.report import CompileStatChange
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from drcompile.render.terminal.explain import MOST_LINES, most_expensive
from tests.support.reports import MACHINE
from tests.support.traced_models import STEP, dependency, line, traced_report, traced_run

ATTENTION = [line("Attention.forward:10", "return q @ k", 9000, nodes=10)]
ATTEND = line("Model.forward:20", "x = self.attention(x)", 10, ATTENTION)
MODEL = [ATTEND]


def row_of(base, head, edited=(), **fields):
    return traced_report(traced_run(base, head), edited, **fields)[0].rows[0]


def named(row):
    return [(cause.function, cause.line) for cause in row.causes]


def test_work_in_a_dependency_is_charged_to_the_line_that_calls_it():
    added = line("Model.forward:21", "x = rearrange(x)", 0, *[dependency("rearrange", 400)] * 2)
    report, _ = traced_report(traced_run(MODEL, [ATTEND, added]), [21])
    assert named(report.rows[0]) == [("Model.forward", 21)]
    assert (
        "All of the change comes from `Model.forward`, changed in this PR: `model.py:21` traces "
        "`rearrange` (einops) twice more (+80.00 M)."
    ) in comment(report, RenderContext())


def test_a_line_pays_for_its_nodes_in_passes_over_the_whole_graph():
    slow_python = line("Model.forward:21", "check(x)", 300)
    many_nodes = line("Model.forward:22", "x = normalize(x)", 10, nodes=8)
    (cause,) = row_of(MODEL, [ATTEND, slow_python, many_nodes], [21, 22]).causes
    assert [(each.line, each.nodes) for each in cause.lines] == [(22, 8), (21, 0)]
    assert cause.lines[0].instructions == pytest.approx(810 * STEP, rel=0.01)


def test_an_edited_line_is_charged_only_the_difference_though_lines_moved():
    before = [line("Model.forward:20", "x = mix(x, 'b n')", 5000), line("Model.forward:21", "a", 9)]
    after = [
        line("Model.forward:30", "x = mix(x, 'b n d')", 5100),
        line("Model.forward:31", "validate(x)", 600),
        line("Model.forward:32", "a", 9),
    ]
    (cause,) = row_of(before, after, [30, 31]).causes
    assert [(each.line, each.steps) for each in cause.lines] == [(31, 600), (30, 100)]


def test_a_new_wrapper_is_not_charged_for_what_it_wraps():
    slower = [*ATTENTION, line("Attention.forward:11", "check(q)", 900)]
    wrapper = [line("Model.attend:30", "return self.attention(x)", 10, slower)]
    head = [line("Model.forward:20", "x = self.attend(x)", 10, wrapper)]
    row = row_of(MODEL, head, [11, 20, 30])
    assert named(row) == [("Attention.forward", 11)]
    assert (row.causes[0].caller, row.causes[0].caller_line) == ("Model.attend", 30)


def test_a_new_argument_is_charged_for_the_branch_that_it_turns_on():
    masked = [*ATTENTION, line("Attention.forward:11", "q = q * mask", 900)]
    head = [line("Model.forward:20", "x = self.attention(x, mask)", 10, masked)]
    assert named(row_of(MODEL, head, [20])) == [("Model.forward", 20)]


def test_an_edit_in_code_that_is_not_traced_points_at_the_line_that_pays():
    deeper = [line("Model.forward:20", "x = self.attention(x)", 20, ATTENTION, ATTENTION)]
    (cause,) = row_of(MODEL, deeper, [5]).causes
    assert (cause.function, cause.line, cause.changed) == ("Model.forward", 20, False)
    assert [(each.function, each.head) for each in cause.lines[0].calls] == [
        ("Attention.forward", 2)
    ]


def test_a_graph_break_is_charged_for_what_is_traced_again():
    again = [line("Model.forward:20", "x = self.attention(x)", 20, ATTENTION, ATTENTION)]
    run = traced_run(MODEL, [*again, line("Model.forward:21", "print(x)", 5)])
    row = traced_report(run)[0].rows[0]
    site = BreakOrRecompile(kind="graph_breaks", reason="print", file="model.py", line=21)
    work = [CompileStatChange(kind="graph_breaks", base=0, head=1, sites=[site])]
    (cause,) = traced_causes(diff_traced(row, run, {"model.py": [(21, 21)]}), work)
    assert (cause.line, cause.lines[0].starts) == (21, "graph_breaks")
    assert cause.instructions == row.head_count - row.base_count


def test_a_recompile_leaves_a_newly_traced_line_its_own_cost():
    run = traced_run(MODEL, [ATTEND, line("Model.forward:21", "x = self.extra(x)", 5000)])
    site = BreakOrRecompile(kind="recompiles", reason="size mismatch", file="model.py", line=10)
    work = [CompileStatChange(kind="recompiles", base=1, head=2, sites=[site])]
    causes = traced_causes(diff_traced(traced_report(run)[0].rows[0], run, {}), work)
    assert [cause.line for cause in causes] == [21]


def test_a_new_decorator_is_charged_when_its_caller_is_not_edited():
    check = line("checked.<locals>.inner:60", "validate(args)", 3000)
    wrapper = [check, line("checked.<locals>.inner:61", "return fn(*args)", 5, ATTENTION)]
    head = [line("Model.forward:20", "x = self.attention(x)", 10, wrapper)]
    assert named(row_of(MODEL, head, [9, 60, 61]))[0] == ("checked.<locals>.inner", 60)


def test_a_slower_compiler_is_not_blamed_on_the_model():
    slower = [line("Model.forward:20", "x = self.attention(x)", 2000, ATTENTION)]
    upgraded = MACHINE.model_copy(update={"packages": {"torch": "2.14.1"}})
    in_torch = traced_report(traced_run(MODEL, slower, torch="torch"))[0].rows[0]
    sympy = MACHINE.model_copy(update={"packages": {**MACHINE.packages, "sympy": "9"}})
    renamed = [line("Model.forward:20", "h = self.attention(x)", 2000, ATTENTION)]
    upgrades = [row_of(MODEL, renamed, [20], head_environment=each) for each in (upgraded, sympy)]
    for row in (*upgrades, in_torch):
        assert [cause.function for cause in row.causes] == ["step"]


def test_the_most_expensive_lines_add_up_to_the_count():
    model = [ATTEND, line("Model.forward:21", "rearrange(x)", 0, dependency("rearrange", 400))]
    run = traced_run(model, model)
    row = traced_report(run)[0].rows[0]
    lines = expensive_lines(diff_traced(row, run, {}))
    assert [each.statement.first for each in lines] == [10, 21, 20]
    assert [each.inside and each.inside.function for each in lines] == [None, "rearrange", None]
    assert sum(each.instructions for each in lines) == pytest.approx(row.head_count)


def test_the_terminal_lists_the_first_lines_as_text_and_sums_up_the_rest(capsys):
    costly = line("Model.forward:1", "x = y[bold]", 0, dependency("rearrange", 1000))
    model = [costly, *(line(f"Model.forward:{n}", f"x{n}", 100) for n in range(2, MOST_LINES + 3))]
    run = traced_run(model, model)
    row = traced_report(run)[0].rows[0]
    print_out(most_expensive(row, expensive_lines(diff_traced(row, run, {}))))
    shown = " ".join(capsys.readouterr().out.split())
    assert "model.py:1 in Model.forward 0 0 100.0 M 38.5% x = y[bold] calls rearrange" in shown
    assert "2 more lines take 8%." in shown
