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


def issue_for(names, words="Words", commits=1, cost=()):
    tracks = {}
    for at, name in enumerate(names, 10):
        override = RecordedOverride(by=words, reason=words, cost=dict(cost))
        change = LandedCommit(commit=mark(at).commit, subject=words, pull=7, override=override)
        rise = Rise(
            at=mark(at),
            base=mark(at - commits).commit,
            percent=6,
            margin=0.1,
            commits=commits,
            changes=[change],
            cause=RecordedCause(function=words, file=words, instructions=1),
        )
        spell = {"silence": "flaky", "silent_since": mark(1)}
        tracks[name] = BenchmarkTrend(
            mark(0), mark(at), mark(0), 1.06, checked_percent=6, rises=[rise], **spell
        )
    summary = Summary(tip=mark(9999), benchmarks=tracks)
    (issue,) = missing_writes(
        [], issue_content(summary, Settings(), NOW, RenderContext("https://example.test/o/r"))
    )
    return issue


def test_a_rise_over_several_commits_blames_none_and_says_how_to_find_it():
    body = issue_for(["loop[1]"], commits=3).body
    assert "somewhere in [3 commits](https://example.test/o/r/compare/" in body
    assert "`drcompile bisect 000000000000 000000000000 -k 'loop[[]1]'`" in body
    assert "+6.0% in `loop[1]`, with other commits" in body


def test_an_override_for_another_benchmark_is_not_blamed_for_its_neighbours_rise():
    def listed(commits, name):
        return (
            "Overrides that contributed" in issue_for(["a"], commits=commits, cost={name: 2}).body
        )

    assert (listed(3, "b"), listed(3, "a"), listed(1, "b")) == (False, True, True)


def test_names_subjects_and_reasons_stay_text():
    words = "@everyone <img src=x> | [a](https://example.test/evil) `\n# Big -->"
    html = rendered(issue_for([words], words).body)
    assert "<img" not in html
    assert "<h1" not in html
    assert 'href="https://example.test/evil' not in html
    assert html.count("<td") == 4 + 4 + 3


def test_hundreds_of_long_names_fit():
    issue = issue_for([f"{number}{'n' * 300}" for number in range(300)], "w" * 400)
    assert 40_000 < len(issue.body) <= 65536
    assert "300 benchmarks" in issue.title
    assert "more." in issue.body


def test_a_file_that_imports_again_is_fixed_if_the_record_has_counts_past_the_merge_base():
    def said(last, ahead):
        trunk = HistoryContext(
            mark(2), {"a": BenchmarkTrend(mark(0), mark(last), mark(0))}, {}, ahead
        )
        return "".join(breakages(["benchmarks/a.py"], RenderContext(trunk=trunk)))

    assert "no longer fails" in said(2, {mark(2).commit})
    assert said(2, set()) == said(1, {mark(2).commit}) == ""
