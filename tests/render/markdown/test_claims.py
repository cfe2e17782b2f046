"""A status, a comment and a terminal claim no more than was checked."""

import pytest

from drcompile.config import Settings
from drcompile.models.measurements import BenchmarkSamples, Unmeasured
from drcompile.render.context import RenderContext
from drcompile.render.markdown import messages
from drcompile.render.markdown.comment import comment
from drcompile.render.markdown.headline import headline
from tests.support.reports import (
    BROKEN,
    CALM,
    CRASHES,
    HEAD,
    MACHINE,
    NOISY,
    SLOWER,
    report_of,
    working,
)

SKIPPED = BenchmarkSamples(name="gpu", metric="m", skipped="It needs a GPU.")
FIXED = BenchmarkSamples(name="fixed", metric="m", base=CRASHES, head=working())
NEW = FIXED.model_copy(update={"name": "new", "added": True})
QUARANTINE = Settings(benchmarks={"*": {"unstable": True}})


@pytest.mark.parametrize(
    ("runs", "settings", "why"),
    [
        (
            [NOISY, NOISY.model_copy(update={"name": "too"}), SKIPPED, BROKEN],
            None,
            "2 flaky, 1 broken on trunk, 1 skipped",
        ),
        ([FIXED, NEW], None, "1 fixed, 1 new"),
        ([CALM, SLOWER], QUARANTINE, "2 quarantined"),
    ],
)
def test_a_pass_in_which_no_row_was_checked_says_so(runs, settings, why):
    report = report_of(*runs, settings=settings)
    assert report.outcome == "pass"
    assert messages.result(report) == f"No benchmark was checked: {why}"
    text = comment(report, RenderContext())
    assert text.startswith("## ⚠️ No benchmark was checked")
    assert "no regression" not in text.lower()
    assert "No benchmark regressed" not in text


def test_a_partly_checked_pass_says_how_many_were_checked():
    report = report_of(CALM, NOISY, SKIPPED)
    assert messages.result(report) == (
        "No regression in 1 of 3 benchmarks. Not checked: 1 flaky, 1 skipped"
    )
    assert "found in 1 benchmark; 2 more could not be checked" in comment(report, RenderContext())


@pytest.mark.parametrize(
    ("run", "start"),
    [(CALM, "No regression in 1 benchmark"), (SLOWER, "1 regression"), (NOISY, "No benchmark")],
)
def test_unmeasured_files_are_in_the_status(run, start):
    files = [Unmeasured(path="data.bin", reason="lfs"), Unmeasured(path="a.py", reason="suite")]
    report = report_of(run, unmeasured=files)
    assert messages.result(report).startswith(start)
    assert "(2 changed files not measured)" in messages.result(report)
    assert ("2 Changed Files Not Measured" in headline(report, RenderContext())) == (
        run is not SLOWER
    )


@pytest.mark.parametrize("fields", [{}, {"informative": False}])
def test_one_commit_on_both_sides_hints_at_swapped_arguments(fields):
    text = comment(report_of(CALM, base=HEAD, **fields), RenderContext())
    assert ("same commit" in text, "swapped" in text) == (True, True)
    assert ("No benchmark regressed" in text, "No regression" in text) == (False, False)


@pytest.mark.parametrize(
    "fields",
    [{"dirty": True}, {"head_environment": MACHINE.model_copy(update={"python": "3.12.0"})}],
)
def test_edits_or_other_packages_make_it_a_real_comparison(fields):
    text = comment(report_of(CALM, base=HEAD, **fields), RenderContext())
    assert ("same commit" in text, "No benchmark regressed" in text) == (False, True)
