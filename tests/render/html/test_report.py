"""The HTML report, in real Chromium."""

import pytest
from playwright.sync_api import expect

from drcompile.models.measurements import BenchmarkSamples
from drcompile.models.report import Report
from drcompile.render.context import RenderContext
from drcompile.render.html.report import page
from tests.support.browser import chromium, colour
from tests.support.profiled_programs import call, compiler, printing, reported, run_of
from tests.support.reports import CRASHES, HEAD, changed_by, working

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
    expect(tab.locator(".found")).to_have_text("Matches: 14 M → 45.5 M (+31.5 M)")
    expect(tab.locator('rect[fill="var(--match)"]')).to_have_count(1)
    search.fill("(*[")
    expect(tab.locator(".found")).to_have_text("No match")
    expect(tab.locator('rect[fill="var(--match)"]')).to_have_count(0)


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
