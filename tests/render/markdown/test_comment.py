import pytest

from drcompile.config import Settings
from drcompile.models.measurements import BenchmarkSamples, BreakOrRecompile, SideSamples
from drcompile.render.context import RenderContext
from drcompile.render.markdown.comment import comment
from drcompile.render.markdown.headline import headline
from drcompile.render.numbers import count
from tests.support.markdown import rendered, tags
from tests.support.reports import (
    BROKEN,
    CALM,
    FAILING,
    HEAD,
    MACHINE,
    NOISY,
    SLOWER,
    around,
    changed_by,
    report_of,
    sampled,
    working,
)

ON_GITHUB = RenderContext(
    repo_url="https://example.test/o/r", pull=42, run_url="https://example.test/run"
)


def test_a_regression_comes_with_its_evidence_and_next_steps():
    assert comment(report_of(SLOWER, CALM), ON_GITHUB).partition("<details>")[0] == (
        "## ❌ 1 Regression\n\n"
        "As of commit `eebb110` with merge base `e23e766`. 2 of 2 benchmarks gate this PR.\n\n"
        "**NEW REGRESSION**: reproduced in 7 of 7 pairs of samples\n\n"
        "| Benchmark | Base (instr.) | Head (instr.) | Change | Threshold | Samples |\n"
        "| --- | --: | --: | --: | --: | --: |\n"
        "| `partitioner` | 8.996 G | 9.302 G | **+3.40%** ± 0.10 | 1% | 7 + 7 |\n\n"
        "No cause is given for `partitioner`, since profiling failed on base and head. That "
        "happens if it takes longer than `timeout`, if the profile is too big, or if the code "
        "uses `SIGALRM` or a profile hook. The counts are still valid.\n\n"
        "Reproduce: `git fetch origin pull/42/head && drcompile compare e23e766 eebb110 "
        "-k partitioner`\n\n"
        'Intended? A maintainer can comment `@bot benchmark -f "why it is worth it"`.\n\n'
    )


def test_a_clean_run_is_three_lines_and_a_folded_table():
    top, _, rest = comment(report_of(CALM), ON_GITHUB).partition("<details>")
    assert len(top.strip().split("\n\n")) == 3
    assert rest.startswith("<summary>1 unchanged</summary>")


@pytest.mark.parametrize(
    ("runs", "context", "expected"),
    [
        ([CALM], {}, "✅ No benchmark regressed"),
        ([CALM, NOISY, BROKEN], {}, "✅ No benchmark regressed (1 of 3 Checked, 2 Unrelated)"),
        ([NOISY, BROKEN], {}, "⚠️ No benchmark was checked (2 Unrelated)"),
        ([SLOWER, FAILING, NOISY], {}, "❌ 1 Regression, 1 New Failure, 1 Unrelated"),
        ([], {"pending": 4}, "⏳ 4 Pending"),
        ([SLOWER], {"pending": 4}, "❌ 1 Regression, 4 Pending"),
        ([SLOWER], {"overridden_by": "octocat"}, "⚠️ Overridden by octocat: 1 Regression"),
        ([SLOWER], {"report_only": True}, "⚠️ 1 Regression (report only)"),
        ([], {}, "🚧 Could not measure"),
    ],
)
def test_headlines(runs, context, expected):
    assert headline(report_of(*runs), RenderContext(**context)) == expected


def test_failures_show_their_last_lines_and_broken_trunk_says_to_rebase():
    text = comment(report_of(FAILING, BROKEN, NOISY, CALM), ON_GITHUB)
    new, _, trunk = text.partition("BROKEN TRUNK")
    assert "2 of 4 benchmarks gate this PR" in new
    assert "ValueError: no good" in new.partition("NEW FAILURE")[2]
    assert "Rebase" in trunk
    assert "ValueError: no good" in trunk


def test_new_graph_breaks_are_not_folded_away_and_link_to_their_line():
    site = BreakOrRecompile(
        kind="graph_breaks", reason="Tensor.item()", file="a b.py", line=9, source="x.item()"
    )
    echo = site.model_copy(update={"reason": "graph break in loop"})
    head = around(1e9, work={"graph_breaks": 3}, sites=[site, echo])
    run = sampled("model", around(1e9, work={"graph_breaks": 0}), head)
    unfolded = comment(report_of(run), ON_GITHUB).partition("<details>")[0]
    assert "graph breaks 0 → 3" in unfolded
    link = f"(https://example.test/o/r/blob/{HEAD}/a%20b.py#L9)"
    assert f"{link} (Tensor.item()): `x.item()`" in unfolded
    assert unfolded.count(link) == 1


def test_changed_dependencies_come_first():
    before, after = (
        MACHINE.model_copy(update={"packages": {"numpy": numpy, "torch": torch}})
        for numpy, torch in (("2.0", "2.13.0"), ("2.1", "2.14.1"))
    )
    text = comment(report_of(CALM, base_environment=before, head_environment=after), ON_GITHUB)
    assert "**torch 2.13.0 → 2.14.1**, numpy 2.0 → 2.1" in text.split("\n\n")[1]


def test_drift_and_touched_files_get_a_line():
    rising = [changed_by(0.45, f"row{n}", seed=n) for n in range(6)]
    report = report_of(*rising, changed_suite=["bench/a.py"], changed_settings=["threshold"])
    text = comment(report, ON_GITHUB)
    assert "6 of 6 unchanged benchmarks rose" in text
    assert "touches benchmark files (`bench/a.py`)" in text
    assert "changes settings (`threshold`)" in text


def test_a_long_report_fits_worst_first_and_stays_valid():
    runs = [CALM.model_copy(update={"name": f"row{n}"}) for n in range(2000)]
    text = comment(report_of(*runs, SLOWER, FAILING), ON_GITHUB, limit=20_000)
    assert 19_500 < len(text) <= 20_000
    assert "`partitioner`" in text
    assert "ValueError" in text
    assert text.count("<details>") == text.count("</details>") == 2
    assert "more in the [full report]" in text


@pytest.mark.parametrize("rows", [3, 129, 257, 700])
def test_a_report_is_cut_only_when_it_is_over_the_limit(rows):
    report = report_of(*(CALM.model_copy(update={"name": f"r{n}"}) for n in range(rows)))
    whole = comment(report, ON_GITHUB)
    assert comment(report, ON_GITHUB, limit=len(whole)) == whole
    assert len(comment(report, ON_GITHUB, limit=len(whole) - 1)) < len(whole)


def test_what_a_pull_request_wrote_makes_no_markup():
    evil = "</details><img src=x> @team [a](http://x.y) `|\n```\n# big"
    crash = BenchmarkSamples(
        name=evil, metric=evil, base=working(), head=SideSamples(errors=[evil] * 2)
    )
    skipped = BenchmarkSamples(name=f"2{evil}", metric="m", skipped=evil)
    machine = MACHINE.model_copy(update={"machine": evil, "counter": evil, "python": evil})
    report = report_of(
        crash,
        skipped,
        settings=Settings(),
        notes=[evil],
        changed_suite=[evil],
        base_environment=machine,
        head_environment=machine,
    )
    page = rendered(comment(report, RenderContext(overridden_by=evil)))
    assert not tags(page) & {"img", "a", "h1"}
    assert page.count("<details>") == page.count("</details>")


@pytest.mark.parametrize(
    ("number", "shown"),
    [(8_996_400_000, "8.996 G"), (999_960_000, "1.000 G"), (81_000, "81.00 k"), (251, "251")],
)
def test_counts_have_four_digits(number, shown):
    assert count(number) == shown


def test_a_reason_to_skip_is_given_once():
    skipped = [BenchmarkSamples(name=name, metric="m", skipped="It needs a GPU.") for name in "ab"]
    posted = comment(report_of(CALM, *skipped), ON_GITHUB)
    assert posted.count("It needs a GPU.") == 1
    assert "It needs a GPU. Skipped: `a`, `b`." in posted


def test_comparing_environments_gives_no_reproduce_command():
    assert "Reproduce" not in comment(report_of(SLOWER, base=HEAD), RenderContext())
