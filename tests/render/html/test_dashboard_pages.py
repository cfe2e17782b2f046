"""The dashboard, in real Chromium, from files and with no network."""

import pytest
from playwright.sync_api import expect

from drcompile.cli.commands.history.site_folder import fill
from drcompile.config import Settings
from drcompile.models.history import RecordedCause, RecordedOverride, RecordedResult
from drcompile.render.html.dashboard.site import dashboard
from drcompile.trend.chain import trend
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
    with tab.expect_navigation():
        link.click()


def test_the_overview_lists_the_worst_benchmarks_first(visit):
    tab = visit("index.html")
    expect(tab.locator("h1")).to_have_text("❌ 1 Over Budget, 1 Broken")
    rows = tab.locator("tbody tr:visible")
    expect(rows.locator("code")).to_have_text(["creeps", "fails", "accepted", "steady", "gone"])
    expect(rows.first).to_contain_text("over budget +5.40% 5% +4.00% in #112")
    expect(rows.nth(1)).to_contain_text("broken since 2026-03-25")
    expect(tab.locator("script")).to_have_count(1)
    tab.get_by_role("searchbox").fill("WITHIN ste")
    expect(rows.locator("code")).to_have_text(["steady"])
    follow(tab, rows.get_by_role("link"))
    expect(tab.locator("#events")).to_contain_text("No count: flaky")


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
            "2026-03-14 #114 Change 14 lead A known cost +7.00% accepted",
            "2026-03-12 #112 Change 12 maintainer Needed for correctness +3.90% creeps",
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
