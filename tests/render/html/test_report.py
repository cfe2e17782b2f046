"""The HTML report, in real Chromium."""

import pytest
from playwright.sync_api import expect

from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.html import report as html_report
from drcompile.render.html.report import page
from drcompile.render.html.views import views_of
from tests.render.html.layout import characters_per_line, scrolls_sideways
from tests.support.browser import chromium, colour
from tests.support.profiled_programs import call, compiler, printing, reported, run_of
from tests.support.reports import CRASHES, HEAD, changed_by, working
from tests.support.traced_models import dependency, line, traced_report, traced_run

pytestmark = pytest.mark.xdist_group("chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """Whatever a test does, the page must raise no error and ask for nothing but itself."""
    tab = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
    file, errors = tmp_path / "report.html", []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("request", lambda sent: sent.url.startswith(file.as_uri()) or errors.append(sent.url))

    def open_page(report, parts):
        file.write_text(
            page(report, parts, RenderContext(repo_url="https://github.com/o/r")), "utf-8"
        )
        tab.goto(file.as_uri())
        return tab

    yield open_page
    tab.close()
    assert not errors


@pytest.fixture
def tab(visit):
    slower = run_of(compiler(), compiler(printing()), "slower")
    crashes = BenchmarkSamples(
        name="crashes", metric="instruction_count", base=working(), head=CRASHES
    )
    return visit(*reported(slower, crashes, changed_by(0, "steady"), edited=[102]))


def frame(tab, name):
    return tab.locator(f'g[name="{name}"] rect').first


def wait_for_width(tab, name, least, most):
    tab.wait_for_function(
        "([rect, least, most]) => rect.getBBox().width >= least && rect.getBBox().width <= most",
        arg=[frame(tab, name).element_handle(), least, most],
    )


def test_the_table_the_causes_and_every_sample_are_shown(tab):
    expect(tab.locator("#rows tbody .verdict")).to_have_text(["regression", "failure", "unchanged"])
    link = tab.locator(".causes").get_by_role("link", name="lib.py:102")
    expect(link).to_have_attribute("href", f"https://github.com/o/r/blob/{HEAD}/lib.py#L102")
    expect(tab.locator("#row-1")).to_contain_text("ValueError: no good")
    base, head = (tab.locator(f"#row-0 .{side} circle") for side in ("base", "head"))
    assert (base.count(), head.count()) == (7, 7)
    threshold = tab.locator("#row-0 .threshold")
    assert (
        base.first.bounding_box()["x"]
        < threshold.bounding_box()["x"]
        < head.first.bounding_box()["x"]
    )

    expect(tab.locator("#row-2 circle")).to_have_count(0)
    tab.locator("#rows").get_by_role("link", name="steady").click()
    expect(tab.locator("#row-2 circle")).to_have_count(4)


def test_the_flame_graph_zooms_in_and_out(tab):
    wait_for_width(tab, "Graph.__str__", 20, 50)
    frame(tab, "optimise").click()
    wait_for_width(tab, "Graph.__str__", 500, 800)
    expect(frame(tab, "trace")).to_have_count(0)
    tab.get_by_role("button", name="Reset zoom").click()
    wait_for_width(tab, "Graph.__str__", 20, 50)
    tab.get_by_role("button", name="Show").click()
    wait_for_width(tab, "Graph.__str__", 1000, 1200)
    tab.get_by_label("Widths").select_option("base")
    expect(frame(tab, "Graph.__str__")).to_have_count(0)


def test_search_marks_and_sums_its_matches(tab):
    search = tab.get_by_role("searchbox")
    search.fill("RUN_PASS")
    expect(tab.locator(".found")).to_have_text("Matches: 14.00 M → 45.50 M (+31.50 M)")
    expect(tab.locator('rect[fill="var(--match)"]')).to_have_count(1)
    search.fill("(*[")
    expect(tab.locator(".found")).to_have_text("No match")
    expect(tab.locator('rect[fill="var(--match)"]')).to_have_count(0)


@pytest.fixture
def scattered(visit):
    """A regression, with a tiny frame, a frame that only base has, and a function called twice."""

    def program(*more):
        tiny = call("tiny", 0.05, file="pkg/core.py", line=55)
        other = call("other", 30, call("shared", 9), file="pkg/core.py", line=610)
        return call("all_of_it", 1, compiler(*more[1:]), tiny, other, call("shared", 20), more[0])

    base, head = program(call("dropped", 15)), program(call("added", 1), printing(5))
    return visit(*reported(run_of(base, head), changed_by(0, "steady")))


def expect_at(tab, name):
    """Expect the search to be at a frame that is lit, and large enough to see in the graph."""
    lit = tab.locator(f'g[name="{name}"] rect.current[fill="var(--match)"]')
    expect(lit).to_have_count(1)
    wait = "(rect) => rect.getBBox().width >= 6 && rect.getBoundingClientRect().left >= 0"
    tab.wait_for_function(wait, arg=lit.element_handle())
    tab.locator(".flames").scroll_into_view_if_needed()
    expect(lit).to_be_in_viewport()
    expect(tab.locator(".pointed")).to_contain_text(f"{name}: ")


@pytest.mark.parametrize(
    ("query", "name", "side"),
    [
        ("other", "other", "head"),
        ("dropped", "dropped", "base"),
        ("tiny", "tiny", "head"),
        ("core.py:61", "tiny", "head"),
        ("other pkg/core.py:610", "other", "head"),
    ],
)
def test_search_goes_to_a_match_that_is_not_on_screen(scattered, query, name, side):
    scattered.get_by_role("button", name="Show").first.click()
    expect(frame(scattered, name)).to_have_count(0)
    scattered.get_by_role("searchbox").press_sequentially(query)
    expect_at(scattered, name)
    expect(scattered.locator(".position")).to_have_text("1 of 1")
    expect(scattered.get_by_label("Widths")).to_have_value(side)


def test_search_keeps_a_zoom_that_holds_the_match(scattered):
    frame(scattered, "optimise").click()
    scattered.get_by_role("searchbox").press_sequentially("graph.__str__")
    expect_at(scattered, "Graph.__str__")
    expect(frame(scattered, "trace")).to_have_count(0)


def test_enter_steps_through_the_matches(scattered):
    search = scattered.get_by_role("searchbox")
    search.fill("core.py")
    expect_at(scattered, "other")
    for key, name, position in (
        ("Enter", "tiny", 2),
        ("Enter", "other", 1),
        ("Shift+Enter", "tiny", 2),
    ):
        search.press(key)
        expect_at(scattered, name)
        expect(scattered.locator(".position")).to_have_text(f"{position} of 2")
    scattered.get_by_role("button", name="Next match").click()
    expect_at(scattered, "other")


def test_after_back_the_controls_and_the_graph_agree(scattered, tmp_path):
    tab = scattered
    tab.get_by_label("Widths").select_option("base")
    tab.get_by_role("searchbox").fill("core.py")
    tab.get_by_role("searchbox").press("Enter")
    tab.locator("#rows").get_by_role("link", name="steady").click()
    expect(tab.locator("#row-1 circle")).to_have_count(4)
    (elsewhere := tmp_path / "report.html.other.html").write_text("<p>Elsewhere</p>")
    tab.goto(elsewhere.as_uri())
    tab.go_back()
    expect(tab.get_by_role("searchbox")).to_have_value("core.py")
    expect(tab.get_by_label("Widths")).to_have_value("base")
    expect(tab.locator(".position")).to_have_text("2 of 2")
    expect(tab.locator("#row-1 circle")).to_have_count(4)
    expect_at(tab, "tiny")
    tab.get_by_role("button", name="Reset zoom").click()
    wait_for_width(tab, "dropped", 5, 50)


def test_a_cause_that_agrees_with_the_graph_has_one_figure(tab):
    expect(tab.locator(".causes .figure")).to_have_text("+31.50 M")
    tab.get_by_role("button", name="Show").click()
    expect(tab.locator(".pointed")).to_have_text(
        "Graph.__str__: 0 → 31.50 M (+31.50 M), lib.py:200."
    )
    expect(tab.locator(".two-figures")).to_be_hidden()


def test_a_cause_that_differs_from_the_graph_says_why(visit):
    base, head = compiler(call("old_way", 2)), compiler(call("new_way", 9))
    tab = visit(*reported(run_of(base, head)))
    expect(tab.locator(".causes .figure")).to_have_text("+49.00 M +63.00 M in the graph")
    expect(tab.locator(".two-figures")).to_be_visible()
    tab.get_by_role("button", name="Show").click()
    expect(tab.locator(".pointed")).to_contain_text("(+63.00 M)")
    expect(tab.locator(".pointed")).to_contain_text("As a cause it has +49.00 M")


def test_a_function_with_several_frames_gives_their_sum(visit):
    def program(cost):
        return compiler(call("hot", cost), call("via", 1, call("hot", 2 * cost)))

    tab = visit(*reported(run_of(program(1), program(3))))
    expect(tab.locator(".causes .figure")).to_have_text("+42.00 M")
    tab.get_by_role("button", name="Show").click()
    expect(tab.locator(".pointed")).to_contain_text("(+28.00 M)")
    expect(tab.locator(".pointed")).to_contain_text("Its 2 frames come to +42.00 M.")


def test_two_views_of_a_row_are_independent(visit, monkeypatch):
    monkeypatch.setattr(html_report, "views_of", lambda *given: 2 * views_of(*given))
    tab = visit(*reported(run_of(compiler(), compiler(printing()))))
    first, second = tab.locator(".view").all()
    first.get_by_role("searchbox").fill("trace")
    second.get_by_role("button", name="Show").click()
    for _ in ("before reloading", "after"):
        expect(frame(first, "trace")).to_have_attribute("fill", "var(--match)")
        expect(frame(second, "Graph.__str__")).to_have_class("current")
        expect(frame(second, "trace")).to_have_count(0)
        expect(second.get_by_role("searchbox")).to_have_value("")
        tab.reload()


@pytest.mark.parametrize("width", [390, 844, 1101])
def test_the_report_fits_the_screen(visit, width):
    name = "basic_modules_ListOfLinears_inductor_gpu_force_shape_pad"
    cause = call(
        "InstructionTranslatorBase.inline_user_function_return", 9, file=f"torch/{name}.py"
    )
    tab = visit(*reported(run_of(compiler(), compiler(cause), name), changed_by(0, "steady")))
    tab.set_viewport_size({"width": width, "height": 844})
    tab.reload()
    assert not scrolls_sideways(tab)
    for cell in (".figure", ".whole"):
        expect(tab.locator(f"#rows tbody {cell}").first).to_be_in_viewport(ratio=0.99)
    assert characters_per_line(tab.locator("table code")) >= 20


def test_colours_follow_the_change_and_the_theme(tab):
    for scheme, light in (("light", True), ("dark", False)):
        tab.emulate_media(color_scheme=scheme)
        assert (sum(colour(tab.locator("body"), "backgroundColor")) > 380) == light
        red, _, blue = colour(frame(tab, "Graph.__str__"), "fill")
        assert red > blue + 100
        red, _, blue = colour(frame(tab, "trace"), "fill")
        assert abs(red - blue) < 25
    tab.get_by_role("button", name="Light / dark").click()
    assert colour(tab.locator("body"), "backgroundColor") == [255, 255, 255]


def test_an_improvement_shows_what_is_gone(visit):
    tab = visit(*reported(run_of(compiler(printing()), compiler())))
    red, _, blue = colour(frame(tab, "Graph.__str__"), "fill")
    assert blue > red + 100


def test_names_stay_text(visit):
    odd = "</script><img src=x><!--{{ 1 }}"
    tab = visit(*reported(run_of(compiler(), compiler(call(odd, 30, file=odd)), odd)))
    expect(tab.locator("#rows code")).to_have_text([odd, odd])
    expect(tab.locator(".d3-flame-graph-label", has_text=odd)).to_have_count(1)
    expect(tab.locator("img")).to_have_count(0)


def test_a_report_with_no_rows_says_why(visit):
    tab = visit(Report(base=None, head=None, outcome="error", error="There is no counter."), [])
    expect(tab.locator("h1")).to_contain_text("Could not measure")
    expect(tab.get_by_text("There is no counter.")).to_be_visible()


def test_a_change_to_traced_code_shows_the_models_lines_and_then_the_compiler(visit):
    model = [line("Model.forward:20", "x = self.attention(x)", 9000)]
    added = line("Model.forward:21", "x = rearrange(x)", 0, dependency("rearrange", 800))
    tab = visit(*traced_report(traced_run(model, [*model, added]), [21]))
    source, running = tab.locator(".view").all()
    expect(source.locator(".causes")).to_contain_text("Line 21 traces rearrange (einops) once more")
    expect(running.locator(".causes")).to_contain_text("step")
    source.locator(".show").click()
    expect(source.locator(".pointed")).to_contain_text("x = rearrange(x)")
    expect(frame(source, "rearrange")).to_be_visible()
