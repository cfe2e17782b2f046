import cmarkgfm

from drcompile.render.context import RenderContext, location
from drcompile.render.markdown.causes import cause_paragraphs
from drcompile.render.markdown.comment import comment
from tests.support.profiled_programs import call, compiler, printing, reported, run_of
from tests.support.reports import HEAD


def paragraphs_of(*runs, edited=(102,), context=None):
    report, _ = reported(*runs, edited=edited)
    return cause_paragraphs(report.rows, report.head, context or RenderContext())


def test_a_new_call_links_to_the_edited_call_site_at_head():
    context = RenderContext(repo_url="https://github.com/o/r")
    assert paragraphs_of(run_of(compiler(), compiler(printing())), context=context) == [
        "All of the change comes from `Graph.__str__` (0 → 7 calls), called from `run_pass`, "
        f"[`lib.py:102`](https://github.com/o/r/blob/{HEAD}/lib.py#L102), changed in this PR."
    ]


def test_slower_calls_point_at_the_function_itself():
    assert paragraphs_of(run_of(compiler(), compiler(pass_own=6))) == [
        "All of the change comes from `run_pass` (7 calls, each slower), "
        "`lib.py:102`, changed in this PR."
    ]


def test_a_row_gets_three_causes_at_most():
    def program(extra):
        return compiler(*(call(f"part_{n}", 1 + extra * (6 - n)) for n in range(6)))

    report, _ = reported(run_of(program(0), program(1)))
    whole = comment(report, RenderContext())
    assert len(report.rows[0].causes) > 3
    assert [n for n in range(6) if f"part_{n}" in whole] == [0, 1, 2]


def test_a_shared_cause_is_described_once():
    runs = [run_of(compiler(), compiler(printing(n + 1)), f"row_{n}") for n in range(8)]
    assert paragraphs_of(*runs) == [
        "`row_7`, `row_6`, `row_5`, `row_4`, `row_3` and 3 more: "
        "all of the change comes from `Graph.__str__` "
        "(0 → 7 calls in `row_7`), called from `run_pass`, `lib.py:102`, changed in this PR."
    ]


def test_a_repeated_cause_refers_to_its_first_description():
    alone = run_of(compiler(), compiler(printing(30)), "alone")
    both = run_of(compiler(call("fold", 1)), compiler(call("fold", 10), printing()), "both")
    _, second = paragraphs_of(alone, both, edited=())
    assert second.startswith("`both`: 67% of the change comes from `fold` (7 calls, each slower)")
    assert second.endswith("\n- 33% of the change comes from `Graph.__str__`, as above.")


def test_savings_and_phases_are_listed():
    def program(guards, tracing):
        check = call("CheckFunctionManager.build", guards, file="torch/_dynamo/guards.py")
        return call(
            "_compile", 900, call("trace", tracing), check, file="torch/_dynamo/convert_frame.py"
        )

    causes, phases = paragraphs_of(run_of(program(50, 50), program(110, 30)))
    assert causes.startswith(
        "More than the whole change comes from `CheckFunctionManager.build` (1 call, now slower)"
    )
    assert "\n- 50% of the change is offset by `trace` (1 call, now faster)" in causes
    assert phases == "By phase: guards 150%, Dynamo tracing -50%."


def test_a_library_is_named_without_the_folder_it_is_installed_in():
    assert location("/opt/py/lib/python3.11/copy.py", 128) == "python3.11/copy.py:128"
    assert location("/opt/py/lib/python3.11/site-packages/sympy/a.py", None) == "sympy/a.py"


def test_names_stay_text():
    odd = call("`<img src=x>` @team\n# big", 5, file="a](http://example.com) <b>.py")
    (paragraph,) = paragraphs_of(run_of(compiler(), compiler(odd)), edited=())
    html = cmarkgfm.github_flavored_markdown_to_html(paragraph)
    assert "&lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<b>", "<h1", "raw HTML"))
