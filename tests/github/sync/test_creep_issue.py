"""The creep issue, and what a pull request's comment shows of the history."""

import json
import time

import pytest

from drcompile.models.history import BRANCH, SUMMARY
from tests.support.fake_github import trunk
from tests.support.fake_github.actions import made_up
from tests.support.fake_github.trunk import TrunkRun, record_trunk, say_on, summary
from tests.support.history.modelled import with_costs


@pytest.fixture
def crept(world):
    record_trunk(world, {"src/a": 106, "src/b": 102})
    (issue,) = world.hub.issues.values()
    return issue


def again(world):
    """A run with nothing to measure."""
    return TrunkRun(world).record_job()


def test_one_issue_tracks_creep_until_it_is_fixed(world):
    hub = world.hub
    small = record_trunk(world, {"src/a": 100.6}, subject="Check each node").plan.commit
    harmless = record_trunk(world, {"notes.txt": "words"}).plan.commit
    assert hub.issues == {}

    pull = world.open({"src/a": 105.5})
    world.say(pull, "@bot benchmark")
    world.say(pull, '@bot benchmark -f "the pass is worth it"')
    hub.merge(pull)
    record_trunk(world)
    (issue,) = hub.issues.values()
    assert issue.title == "Dr. Compile: 1 benchmark over the creep budget"
    assert "| `a` | **+5.5%** | 5% |" in issue.body
    assert issue.body.index(pull.merge_commit) < issue.body.index(f"{small}) Check each node")
    assert "(#1) | write | the pass is worth it | +4.9% in `a` |" in issue.body
    assert harmless not in issue.body

    writes = len(world.server.requests)
    again(world)
    assert not [r for r in world.server.requests[writes:] if "/issues" in r and "GET" not in r]

    record_trunk(world, {"src/a": 100})
    assert (issue.state, issue.title) == (
        "closed",
        "Dr. Compile: all benchmarks are within the creep budget",
    )
    issue.state = "open"
    again(world)
    assert issue.state == "open"


def test_a_blocking_cost_opens_the_issue_and_an_anchor_accepts_it(world, monkeypatch):
    def with_kernels(origin, asked, shard):
        sides = [origin.numbers_in(commit, "costs") for commit in (asked.base, asked.head)]
        found = made_up(origin, asked, shard)
        runs = [with_costs(run, *sides) if run.name == "a" else run for run in found.runs]
        return found.model_copy(update={"runs": runs})

    monkeypatch.setattr(trunk, "made_up", with_kernels)
    settings = '[tool.drcompile]\nblock-on = ["kernels"]\n'
    world.hub.land({"pyproject.toml": settings, "costs/kernel_count": 68, "costs/gc_runs": 10})
    run = record_trunk(world, {"costs/kernel_count": 91, "costs/gc_runs": 20}, subject="Unfuse")
    job_summary = (run.folder / "summary.md").read_text()
    assert "runs of the collector (gc) **10 → 20 (+100.0%)** since" in job_summary
    (issue,) = world.hub.issues.values()
    assert issue.title == "Dr. Compile: 1 benchmark over the creep budget"
    assert "`a`: kernels **68 → 91 (+33.8%)** since" in issue.body
    assert (f"{run.plan.commit}) Unfuse" in issue.body, "collector" in issue.body) == (True, False)

    say_on(world, issue, '@bot anchor "more fusion later"')
    assert "It also accepts +23 in kernels of `a`" in issue.comments[-1].body
    assert issue.state == "closed"


def test_a_closed_issue_stays_closed_until_creep_worsens(world, crept):
    crept.state = "closed"
    record_trunk(world, {"src/a": 108})
    assert crept.state == "closed"
    assert "**+8.0%**" in crept.body
    record_trunk(world, {"src/a": 111})
    assert (len(world.hub.issues), crept.state) == (1, "open")


@pytest.mark.parametrize("trouble", ["502 after", "race"])
def test_the_issue_is_opened_once(world, trouble):
    pasted = world.hub.open_issue("Mine", "<!-- drcompile creep -->\nWords", by="read")
    world.server.on("POST /issues ", (lambda: again(world)) if trouble == "race" else trouble)
    record_trunk(world, {"src/a": 106})
    own = [(i.state, i.body[:20]) for i in world.hub.issues.values() if i is not pasted]
    duplicates = [("closed", "Duplicate of #2")] * (trouble == "race")
    assert own == [("open", "<!-- drcompile creep"), *duplicates]

    say_on(world, pasted, "@bot anchor")
    assert (pasted.body, len(pasted.comments)) == ("<!-- drcompile creep -->\nWords", 1)


def test_with_issues_off_the_job_summary_has_it(world, capsys):
    world.hub.has_issues = False
    run = record_trunk(world, {"src/a": 106})
    assert "**+6.0%**" in (run.folder / "summary.md").read_text()
    assert "::warning::Dr. Compile: 1 benchmark over" in capsys.readouterr().out


def test_the_issue_lists_benchmarks_that_have_not_gated_for_a_week(make_world):
    world = make_world("[tool.drcompile.benchmarks.c]\nunstable = true", {"src/c": 100})
    world.hub.origin.epoch = int(time.time()) - 8 * 86400
    record_trunk(world, {"src/b": 0})
    world.hub.origin.epoch += 2 * 86400
    record_trunk(world, {"src/a": 0})
    (issue,) = world.hub.issues.values()
    assert "| `b` | broken |" in issue.body
    assert "| `c` | quarantined" in issue.body
    assert "`a`" not in issue.body


def test_a_maintainer_moves_the_anchor_once_with_a_comment(world, crept):
    world.server.on("POST /issues/1/comments", "502 after")
    run = say_on(world, crept, '@bot anchor -k a "the pass is worth it"')
    (reply,) = world.replies(crept)
    assert reply.endswith("in 1 benchmark. That accepts +6.0% in `a`.")
    assert (crept.state, crept.comments[0].reactions) == ("closed", {"+1"})
    tracks = summary(world).benchmarks
    assert [round(tracks[name].creep_percent) for name in "ab"] == [0, 2]
    (anchor,) = json.loads(world.hub.origin.read(world.hub.branches[BRANCH], "anchors.json"))[
        "anchors"
    ]
    assert (anchor["by"], anchor["reason"]) == ("write", "the pass is worth it")

    record_trunk(world, {"src/a": 113})
    crept.comments.pop()
    run.again().record_job()
    assert crept.state == "open"
    assert "**+6.6%**" in crept.body


def test_a_command_that_cannot_be_carried_out_says_why_and_moves_nothing(world, crept):
    world.configure('override-role = "maintain"')
    before = world.hub.branches[BRANCH]
    for by, body, said in [
        ("write", "@bot anchor", "needs maintain access"),
        ("maintain", "@bot anchor -k nothing_*", "matches no benchmark"),
        ("maintain", "@bot anchor abcdef0", "does not name one recorded commit"),
        ("maintain", "@bot anchor add_loop", '`@bot anchor -k "add_loop"`'),
        ("maintain", "@bot benchmark", "This issue takes one command"),
    ]:
        say_on(world, crept, body, by)
        assert said in world.replies(crept)[-1]
        assert crept.comments[-2].reactions == {"confused"}
    pull = world.open({"notes.txt": "words"})
    world.say(pull, "@bot anchor", by="admin")
    assert "on the creep issue" in world.replies(pull)[0]
    assert world.hub.branches[BRANCH] == before


def measured(world, files=None):
    pull = world.open(files or {"notes.txt": len(world.hub.pulls)})
    world.hub.comment(pull, "@bot benchmark")
    run, before = world.start(), len(world.server.requests)
    run.finish()
    return pull, world.server.requests[before:]


def test_a_comment_mentions_creep_from_one_small_file_and_blocks_nobody(world):
    _, without = measured(world)
    record_trunk(world, {"src/a": 106})
    pull, requests = measured(world)
    assert world.state(pull) == "success"
    assert "+6.0% in `a`. This PR did not cause that" in world.report(pull)
    assert len(requests) == len(without)
    read = [each for each in requests if "/contents/" in each]
    assert read == [f"GET /contents/{SUMMARY}"]

    text = world.hub.origin.read(world.hub.branches[BRANCH], SUMMARY)
    world.hub.land({SUMMARY: text.replace("{", "{" + " " * 2**20, 1)}, BRANCH)
    pull, requests = measured(world)
    assert ("+6.0% in `a`" in world.report(pull), len(requests)) == (True, len(without) + 1)


def test_an_unreadable_history_does_not_affect_a_verdict(world, crept, capsys):
    for trouble in ("502", "hourly limit", "{", '{"format": 2}'):
        if "{" in trouble:
            world.hub.land({SUMMARY: trouble}, BRANCH)
        else:
            world.server.on(SUMMARY, trouble)
        pull, _ = measured(world, {"src/b": 110})
        assert world.status(pull) == ("failure", "1 regression: +7.8% in b")
        assert "creep budget" not in world.report(pull)
        assert "::warning::The report leaves out the history" in capsys.readouterr().out
    assert world.sleeps == []


def test_broken_trunk_says_since_when_and_whether_it_is_fixed(world):
    def told(base):
        pull = world.open(head=world.hub.origin.commit(base, {"notes.txt": "words"}))
        world.say(pull, "@bot benchmark")
        assert world.state(pull) == "success"
        return world.report(pull).partition("BROKEN TRUNK")[2].partition("</details>")[0]

    broke = record_trunk(world, {"src/b": 0}).plan.commit
    assert f"{broke}) (2023-11-14), and **not fixed**" in told(broke)

    fixed = record_trunk(world, {"src/b": 100}).plan.commit
    said = told(broke)
    assert f"{broke}) (2023-11-14), and **fixed** as of [`{fixed[:7]}`]" in said
    assert "once the base branch has a fix" not in said

    # The record has not seen it break again.
    broke_again = world.hub.land({"src/b": 0})
    said = told(broke_again)
    assert "No commit after this merge base is recorded" in said
    assert "**fixed**" not in said

    # Nor did it see that end, and the merge base has the old fix already.
    record_trunk(world, {"src/b": 100})
    said = told(broke_again)
    assert ("**works** at" in said, fixed in said) == (True, False)
