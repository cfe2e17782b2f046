from datetime import UTC, datetime

from drcompile.config import Settings
from drcompile.gate.creep_issue import issue_content, missing_writes
from drcompile.models.history import CommitRef, LandedCommit, RecordedCause, RecordedOverride
from drcompile.models.history_summary import BenchmarkTrend, Rise, Summary
from drcompile.render.context import HistoryContext, RenderContext
from drcompile.render.markdown.history import breakages
from tests.support.markdown import rendered

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def mark(position):
    return CommitRef(
        commit=f"{position:040x}", position=position, date=datetime(2026, 1, 1, tzinfo=UTC)
    )


def issue_for(names, text="Words", commits=1, cost=()):
    benchmarks = {}
    for position, name in enumerate(names, 10):
        override = RecordedOverride(by=text, reason=text, cost=dict(cost))
        change = LandedCommit(commit=mark(position).commit, subject=text, pull=7, override=override)
        rise = Rise(
            at=mark(position),
            base=mark(position - commits).commit,
            percent=6,
            margin=0.1,
            commits=commits,
            changes=[change],
            cause=RecordedCause(function=text, file=text, instructions=1),
        )
        not_gating = {"silence": "flaky", "silent_since": mark(1)}
        benchmarks[name] = BenchmarkTrend(
            mark(0), mark(position), mark(0), 1.06, checked_percent=6, rises=[rise], **not_gating
        )
    summary = Summary(tip=mark(9999), benchmarks=benchmarks)
    (issue,) = missing_writes(
        [], issue_content(summary, Settings(), NOW, RenderContext("https://example.test/o/r"))
    )
    return issue


def test_an_increase_over_several_commits_suggests_bisecting():
    body = issue_for(["loop[1]"], commits=3).body
    assert "somewhere in [3 commits](https://example.test/o/r/compare/" in body
    assert "`drcompile bisect 000000000000 000000000000 -k 'loop[[]1]'`" in body
    assert "+6.0% in `loop[1]`, with other commits" in body


def test_an_override_for_another_benchmark_is_not_blamed():
    def listed(commits, name):
        return (
            "Overrides that contributed" in issue_for(["a"], commits=commits, cost={name: 2}).body
        )

    assert (listed(3, "b"), listed(3, "a"), listed(1, "b")) == (False, True, True)


def test_names_subjects_and_reasons_stay_text():
    text = "@everyone <img src=x> | [a](https://example.test/evil) `\n# Big -->"
    html = rendered(issue_for([text], text).body)
    assert "<img" not in html
    assert "<h1" not in html
    assert 'href="https://example.test/evil' not in html
    assert html.count("<td") == 4 + 4 + 3


def test_hundreds_of_long_names_fit():
    issue = issue_for([f"{number}{'n' * 300}" for number in range(300)], "w" * 400)
    assert 40_000 < len(issue.body) <= 65536
    assert "300 benchmarks" in issue.title
    assert "more." in issue.body


def test_an_import_failure_is_fixed_once_a_later_commit_has_counts():
    def breakage_text(last, ahead):
        history = HistoryContext(
            mark(2), {"a": BenchmarkTrend(mark(0), mark(last), mark(0))}, {}, ahead
        )
        return "".join(breakages(["benchmarks/a.py"], RenderContext(history=history)))

    assert "no longer fails" in breakage_text(2, {mark(2).commit})
    assert breakage_text(2, set()) == breakage_text(1, {mark(2).commit}) == ""
