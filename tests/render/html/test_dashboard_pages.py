"""The dashboard, in real Chromium, from files and with no network."""

import pytest
from playwright.sync_api import expect

from drcompile.cli.commands.history.site_folder import fill
from drcompile.config import Settings
from drcompile.models.history import RecordedCause, RecordedOverride, RecordedResult
from drcompile.render.html.dashboard.site import dashboard
from drcompile.trend.chain import trend
from tests.render.html.layout import characters_per_line, scrolls_sideways
from tests.support.browser import chromium, colour
from tests.support.history.dashboard_story import ANCHOR, URL, record, sha, step, story

pytestmark = pytest.mark.xdist_group("chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, tmp_path):
    """Whatever a test does, the site must raise no error and ask for nothing outside itself."""
    tab = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("requestfailed", lambda sent: errors.append(sent.url))

    def open_site(path, records=None, anchors=(ANCHOR,)):
        fill(tmp_path, dashboard(trend(records or story(), anchors), Settings(), URL))
        tab.goto(f"{tmp_path.as_uri()}/{path}")
        return tab

    yield open_site
    tab.close()
    assert not errors


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def follow(tab, link):
    # Saving a page's state also counts as a navigation, so wait for the address.
    address = link.evaluate("(link) => link.href")
    link.click()
    tab.wait_for_url(lambda url: url == address)


def test_the_overview_lists_the_worst_benchmarks_first(visit):
    tab = visit("index.html")
    expect(tab.locator("h1")).to_have_text("❌ 1 Over Budget, 1 Broken")
    rows = tab.locator("tbody tr:visible")
    expect(rows.locator("code")).to_have_text(["creeps", "fails", "accepted", "steady", "gone"])
    expect(rows.first).to_contain_text("over budget +5.40% 5% +4.00% in #112")
    expect(rows.nth(1)).to_contain_text("broken since 2026-03-25")
    expect(tab.locator("script")).to_have_count(1)
    tab.get_by_role("searchbox").fill("DY ste")
    expect(rows.locator("code")).to_have_text(["steady"])
    follow(tab, rows.get_by_role("link"))
    expect(tab.locator("#events")).to_contain_text("No count: flaky")


def test_the_overview_searches_names_only_and_takes_globs(visit):
    names = ["add_loop", "add_loop[1]", "padd_x", "thin_model"]
    tab = visit("index.html", [record(1, dict.fromkeys(names, step(0)))], ())
    for query, found in {
        "thin": ["thin_model"],
        "ADD_*": ["add_loop", "add_loop[1]"],
        "loop[1]": ["add_loop[1]"],
        "[!a]*_?": ["padd_x"],
        "*[[]1]": ["add_loop[1]"],
        "budget": [],
        "[z-a](": [],
    }.items():
        tab.get_by_role("searchbox").fill(query)
        expect(tab.locator("tbody tr:visible code")).to_have_text(found)


def test_the_overviews_columns_sort_with_empty_cells_last(visit):
    steps = {"m10": step(10, True), "m2": step(2, True), "a": step(-3, True)}
    tab = visit("index.html", [record(1, steps | {"z": RecordedResult("skipped")})], ())
    for column, order, names in (
        ("Benchmark", "ascending", "a m2 m10 z"),
        ("Benchmark", "descending", "z m10 m2 a"),
        ("Creep", "descending", "m10 m2 a z"),
        ("Creep", "ascending", "a m2 m10 z"),
        ("Budget", "descending", "m10 m2 a z"),
        ("Largest increase", "descending", "m10 m2 a z"),
        ("Largest increase", "ascending", "m2 m10 a z"),
        ("Instructions", "descending", "m10 m2 a z"),
        ("State", "ascending", "m10 m2 a z"),
    ):
        tab.get_by_role("button", name=column).click()
        expect(tab.locator("tbody code")).to_have_text(names.split())
        expect(tab.locator(f'th[aria-sort="{order}"]')).to_have_text(column)


def test_after_back_the_filter_and_the_rows_agree(visit):
    tab = visit("index.html")
    tab.get_by_role("button", name="Benchmark").click()
    for page, query, names in (
        (None, "ep", ["accepted", "creeps"]),
        ("Overrides", "cre*", ["creeps"]),
    ):
        if page:
            follow(tab, tab.get_by_role("link", name=page))
        tab.get_by_role("searchbox").fill(query)
        follow(tab, tab.get_by_role("link", name="creeps"))
        tab.go_back()
        expect(tab.get_by_role("searchbox")).to_have_value(query)
        expect(tab.locator(".searched tbody tr:visible code")).to_have_text(names)
        expect(tab.locator("#found")).to_contain_text(f"{len(names)} of ")


@pytest.mark.parametrize("width", [390, 844, 1101])
def test_the_dashboard_fits_the_screen(visit, width):
    name = "basic_modules_ListOfLinears_inductor_gpu_force_shape_pad"
    given = RecordedOverride(by="maintainer", reason="Needed " * 20, cost={name: 8})
    records = [
        record(1, {name: step(0), "b": RecordedResult("failure")}),
        record(40, {name: step(9, True), "b": RecordedResult("flaky")}, after=1, override=given),
    ]
    tab = visit("index.html", records, ())
    tab.set_viewport_size({"width": width, "height": 700})
    assert not scrolls_sideways(tab)
    assert characters_per_line(tab.locator("tbody code")) >= 30
    expect(tab.get_by_role("button", name="Creep")).to_be_in_viewport()
    follow(tab, tab.get_by_role("link", name="Overrides"))
    assert not scrolls_sideways(tab)
    assert characters_per_line(tab.locator("tbody code")) >= 30


def test_an_override_shows_the_accepted_and_the_measured_cost(visit):
    accepted = {"more": 3, "faded": 2, "faster": 1.5, "flaky": 1.2}
    steps = {
        "more": step(9, True),
        "extra": step(4, True),
        "faded": step(0.1),
        "faster": step(-2, True),
        "flaky": RecordedResult("flaky"),
        "unrelated": step(-5, True),
    }
    given = RecordedOverride(by="lead", reason="Worth it", cost=accepted)
    before = record(1, dict.fromkeys(steps, step(0)))
    tab = visit("overrides.html", [before, record(3, steps, after=1, override=given)], ())
    expect(tab.locator(".cost div:has(> a)")).to_have_text(
        [
            "more +3.00% accepted, +9.00% measured shared by 2 commits",
            "extra not accepted, +4.00% measured shared by 2 commits",
            "faded +2.00% accepted, +0.10% measured shared by 2 commits",
            "faster +1.50% accepted, -2.00% measured shared by 2 commits",
            "flaky +1.20% accepted, not measured",
        ]
    )
    tab.get_by_role("searchbox").fill("measured")
    expect(tab.locator("#found")).to_have_text("No match")


def test_a_plot_marks_what_happened_where_it_happened(visit):
    tab = visit("plots/creeps.html")
    rises = [centre(marker) for marker in tab.locator("#plot .rise").all()]
    broken, moved, fall, check, budget = (
        centre(tab.locator(f"#plot path.{kind}"))
        for kind in ("broken", "moved", "fall", "check", "budget")
    )
    in_order = [*rises[:3], broken, rises[3], moved, fall, check]
    assert sorted(in_order) == in_order
    assert [y < budget[1] for _, y in rises] == [False, False, True, True]
    expect(tab.locator("#events .whole")).to_have_text(
        ["New environment. python: 3.12.3 → 3.13.1", "Broken (2 records)"]
    )
    steps = tab.locator("#steps")
    for name, address in {
        "#112": "pull/112",
        "torch/fx/graph.py:12": f"blob/{sha(12)}/torch/fx/graph.py#L12",
    }.items():
        expect(steps.get_by_role("link", name=name)).to_have_attribute("href", f"{URL}/{address}")
    # The newest commit must not be blamed for unrecorded or broken commits before it.
    ranges = [a.get_attribute("href") for a in steps.get_by_role("link", name="3 commits").all()]
    assert ranges == [f"{URL}/compare/{sha(a)}...{sha(b)}" for a, b in ((6, 9), (16, 19))]

    tab.mouse.click(*rises[2])
    tab.mouse.move(0, 0)
    expect(tab.locator("#record")).to_contain_text("A step of +4.00% ± 0.20. 9.360 G instructions")
    follow(tab, tab.locator("#record").get_by_role("link", name="overridden by maintainer"))
    expect(tab.locator("tr:target")).to_contain_text("Needed for correctness")


def test_an_override_is_listed_with_a_link_to_its_step(visit):
    tab = visit("overrides.html")
    expect(tab.locator("tbody tr")).to_have_text(
        [
            "2026-03-14 #114 Change 14 lead A known cost accepted"
            " accepted cost unknown, +7.00% measured",
            "2026-03-12 #112 Change 12 maintainer Needed for correctness creeps"
            " +3.90% accepted, +4.00% measured",
            f"2026-03-16 {sha(15)[:7]} lead Paid accepted",
        ]
    )
    follow(tab, tab.get_by_role("link", name="accepted"))
    expect(tab.locator("#record")).to_contain_text("A step of +7.00%")
    expect(tab.locator("#events")).to_contain_text("Anchor moved here by lead: Paid")
    tab.get_by_role("button", name="Since the anchor").click()
    expect(tab.locator("#shown")).to_have_text("16 of 28 records")
    expect(tab.locator("#steps .none")).to_be_visible()


def test_old_overrides_are_hidden_until_asked_for(visit):
    overrides = {
        position: RecordedOverride(by="lead", reason=f"reason-{position}.")
        for position in range(1, 111)
    }
    records = [
        record(position, {"a": step(0)}, override=override)
        for position, override in overrides.items()
    ]
    tab = visit(f"overrides.html#{sha(1)[:12]}", records, ())
    rows = tab.locator("tbody tr:visible")
    expect(rows).to_have_count(101)
    expect(rows.last).to_contain_text("reason-1. No increase measured")
    tab.get_by_role("searchbox").fill("reason-2.")
    expect(rows).to_have_count(1)
    tab.get_by_role("searchbox").fill("")
    tab.get_by_label("Show all 110").check()
    expect(rows).to_have_count(110)


def test_a_long_history_keeps_every_step_by_mouse_and_by_keyboard(visit):
    spike = {1000: step(25, True), 1001: step(-20, True)}
    steps = {position: step(0.3, True) for position in range(30, 900, 30)} | spike
    records = [record(position, {"a": steps.get(position, step(0))}) for position in range(1, 2001)]
    tab = visit("plots/a.html", records)
    rises, rows = tab.locator("#plot .rise"), tab.locator("#steps tbody tr:visible")
    expect(rises).to_have_count(30)
    expect(rows).to_have_count(20)
    tab.get_by_role("button", name="Show all 31").click()
    expect(rows).to_have_count(31)
    tab.locator("h1").scroll_into_view_if_needed()
    x, y = centre(rises.last)
    assert tab.locator("#plot .trend").bounding_box()["y"] < y + 5

    tab.mouse.move(x + 4, y)
    expect(tab.locator("#record")).to_contain_text("#1100")
    tab.mouse.move(x - 20, y)
    tab.mouse.down()
    tab.mouse.move(x + 20, y)
    tab.mouse.up()
    expect(rows.locator(".verdict")).to_have_text(["+25.00%", "-20.00%"])

    tab.mouse.move(0, 0)
    tab.get_by_role("button", name="All", exact=True).press("Enter")
    for key in ("Tab", "Shift+ArrowLeft", "ArrowLeft", *"++++++"):
        tab.keyboard.press(key)
    expect(tab.locator("#record")).to_contain_text("A step of +25.00%")
    expect(tab.locator("#shown")).to_have_text("5 of 2,000 records")
    expect(tab.locator("#plot :is(.rise, .fall)")).to_have_count(2)
    tab.get_by_role("button", name="Later").dblclick()
    expect(rises).to_have_count(0)


def test_a_re_measurement_is_not_shown_as_a_step(visit):
    checked = record(2, {"a": step(0.1)}, checks={"a": step(2.1, base=sha(0))})
    never = record(3, {"a": step(0), "b": RecordedResult("broken_trunk")})
    tab = visit(f"plots/a.html#{sha(2)}", [record(1, {"a": step(0)}), checked, never])
    expect(tab.locator("#record")).to_contain_text("No significant step: +0.10%")
    expect(tab.locator("#record")).to_contain_text("moved the level by +2.00%")
    heights = [tab.locator(f"#plot .{n}").bounding_box()["height"] for n in ("correction", "dots")]
    assert heights[0] > 0.7 * heights[1] > 50
    expect(tab.locator("#plot .rise")).to_have_count(0)
    tab.goto(tab.url.replace("a.html", "b.html"))
    expect(tab.locator("#record .mark")).to_have_text("Broken")


def test_hostile_text_is_escaped_and_fits_a_phone(visit):
    odd = "</script><img src=x><!--{{ 1 }}\"'&amp;" + "w" * 60
    cause = RecordedCause(function=odd, file=odd, line=1, instructions=1)
    override = RecordedOverride(by=odd, reason=odd, cost={odd: 2})
    records = [
        record(1, {odd: step(0)}),
        record(2, {}, error=odd),
        record(3, {odd: step(2, True, cause=cause)}, subject=odd, override=override, python=odd),
    ]
    anchor = ANCHOR.model_copy(update={"at": records[0].at, "benchmarks": [odd], "reason": odd})
    tab = visit("index.html", records, [anchor])
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    assert sum(colour(tab.locator("body"), "backgroundColor")) < 100
    tab.get_by_role("button", name="Light / dark").click()
    for link, times in ((None, 1), ("Overrides", 6), (odd, 12)):
        if link:
            follow(tab, tab.get_by_role("link", name=link))
        assert tab.locator("main").inner_text().count(odd) == times
        expect(tab.locator("img")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        assert colour(tab.locator("body"), "backgroundColor") == [255, 255, 255]
