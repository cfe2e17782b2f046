"""Costs other than instructions on the dashboard and in the creep issue."""

from datetime import UTC, datetime

from bs4 import BeautifulSoup

from drcompile.config import Settings
from drcompile.gate.creep_issue import issue_content
from drcompile.models.history import LandedCommit, RecordedOverride
from drcompile.render.context import RenderContext
from drcompile.render.html.dashboard.links import plot_path
from drcompile.render.html.dashboard.site import dashboard
from drcompile.trend.chain import trend
from tests.support.history.trunk import cost_step, record, sha
from tests.support.markdown import rendered

SETTINGS = Settings.model_validate({"block-on": ["kernels"]})
NAME, URL, MARKUP = "<i>vit</i>", "https://example.test/o/r", "<b>Unfuse</b> **all**"


def story():
    """Kernels creep in three steps, of which one is overridden, and memory rises once."""
    override = RecordedOverride(by="me", reason=MARKUP)
    overridden = [LandedCommit(commit=sha(2), subject=MARKUP, pull=2, override=override)]
    usual = {"memory_peak": (300e6, 302e6), "startup_instructions": (9e9, 9.001e9)}
    steps = [
        cost_step(kernel_count=(66, 68), **usual),
        cost_step(rose=["kernel_count"], kernel_count=(68, 91), **usual),
        cost_step(rose=["memory_peak"], kernel_count=(91, 91), memory_peak=(300e6, 420e6)),
        cost_step(kernel_count=(91, 92)),
    ]
    check = cost_step(base=0, kernel_count=(66, 92))
    return trend(
        [
            record(1, {NAME: steps[0]}),
            record(2, {NAME: steps[1]}, changes=overridden),
            record(3, {NAME: steps[2]}),
            record(6, {NAME: steps[3]}, previous=3, checks={NAME: check}),
        ]
    )


def rows(path, table):
    page = BeautifulSoup(dashboard(story(), SETTINGS, URL)[path](), "html.parser")
    return [" ".join(row.get_text(" ").split()) for row in page.select(f"#{table} tbody tr")]


def test_a_benchmarks_page_has_each_total_and_its_steps():
    assert rows(plot_path(NAME), "costs") == [
        "kernels blocks kernels 92 66 → 92 (+39.4%) over budget",
        "memory peak memory 420.0 MB 300.0 MB → 420.0 MB (+40.0%)",
        "startup start-up 9.001 G 8.999 G → 9.001 G (+0.0%)",
    ]
    newest, memory, overridden, small = rows(plot_path(NAME), "cost-steps")
    assert "kernels +1 Somewhere in 3 commits" in newest
    assert "peak memory (memory) +120.0 MB #3" in memory
    assert f"+23 #2 {MARKUP} overridden by me" in overridden
    assert "kernels +2 #1" in small


def test_the_overview_and_the_override_log_name_the_cost():
    (row,) = rows("index.html", "benchmarks")
    assert row.startswith(f"{NAME} over budget kernels 66 → 92 (+39.4%) peak memory")
    (row,) = rows("overrides.html", "overrides")
    assert row.endswith(f"{NAME} kernels +23 measured")


def test_the_issue_keeps_text_as_text_and_says_how_to_bisect_a_range():
    now = datetime(2026, 1, 8, tzinfo=UTC)
    content = issue_content(story().summary, SETTINGS, now, RenderContext(URL))
    text = BeautifulSoup(rendered(content.text), "html.parser").get_text()
    assert f"was overridden by me: {MARKUP}" in text
    assert f"bisect {sha(3)[:12]} {sha(6)[:12]} -k '{NAME}' --cost kernels" in text
    assert list(content.alerts.values()) == [7]
