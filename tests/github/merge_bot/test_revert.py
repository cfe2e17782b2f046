"""`revert`, exact reverts, and measuring a merged pull request."""

import pytest

from drcompile.config import Settings
from drcompile.history.store import Store
from drcompile.render.html.dashboard.site import dashboard
from tests.support.fake_github import ghstack
from tests.support.fake_github.ci import PENDING
from tests.support.fake_github.trunk import record_trunk

REVERT, FASTER = '@bot revert -m "breaks <b>nightly</b>" -c nosignal', {"src/a": 90}


@pytest.fixture
def world(merge_bot):
    return merge_bot


@pytest.fixture
def merged(world):
    pull = world.open(FASTER, author="stranger", fork=True)
    world.hub.merge(pull)
    return pull


def reverts(world):
    return [pull for pull in world.hub.pulls.values() if pull.branch.startswith("drcompile/")]


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_it_undoes_the_whole_merge_and_is_not_blocked_for_the_gain(world, method):
    hub = world.hub
    pull = world.open(FASTER, author="stranger", fork=True)
    world.push(pull, {"notes.txt": "A second commit."})
    hub.land({"before.txt": 1})
    hub.merge(pull, method)
    hub.land({"after.txt": 1})
    (run,) = world.say(pull, REVERT)
    (revert,) = reverts(world)
    assert run.plan.pull == revert.number
    assert hub.origin.changes(hub.branches["main"], revert.head) == [
        ["D", "notes.txt"],
        ["M", "src/a"],
    ]
    world.expect_replies(pull, f"@stranger #{revert.number} reverts this pull request")
    assert world.state(revert) == "success"
    assert "## ✅ You can merge normally! (An exact revert)" in world.report(revert)
    assert "Reverted" not in pull.labels
    hub.merge(revert)
    world.drain()
    world.expect_replies(pull, "### Reverted")
    assert pull.labels == ["Reverted"]


def test_the_dashboard_has_the_reason(world, merged):
    record_trunk(world)
    world.say(merged, REVERT)
    (revert,) = reverts(world)
    world.hub.rebase(revert)
    world.hub.merge(revert)
    world.drain()
    world.ignore_replies()
    record_trunk(world)
    page = dashboard(Store(world.hub.origin.path).trend(), Settings(), None)["overrides.html"]()
    assert "<code>nosignal</code> breaks &lt;b&gt;nightly&lt;/b&gt;" in page


def test_a_conflict_changes_nothing(world, merged):
    world.hub.land({"src/a": 80})
    before = dict(world.hub.branches)
    world.say(merged, REVERT)
    world.expect_replies(merged, "Later commits on `main` conflict with the revert in `src/a`")
    assert (world.hub.branches, reverts(world), merged.labels) == (before, [], [])


@pytest.mark.parametrize(
    ("where", "fault"),
    [
        *(("git push", fault) for fault in ("502", "502 after", "another job")),
        *(
            ("POST /pulls ", fault)
            for fault in ("502", "502 after", "dropped after", "another job")
        ),
    ],
)
def test_it_is_opened_once_whatever_happens(world, merged, where, fault):
    again = fault == "another job"
    world.server.on(where, (lambda: world.say(merged, REVERT, "admin")) if again else fault)
    world.say(merged, REVERT)
    assert len(reverts(world)) == 1
    assert sum("Revert opened" in reply for reply in world.replies(merged)) == 1
    assert not any("failed" in reply for reply in world.replies(merged))


def test_a_second_command_opens_another_only_if_the_first_was_closed(world, merged):
    world.say(merged, REVERT)
    world.say(merged, REVERT)
    world.hub.close(reverts(world)[0])
    world.say(merged, REVERT)
    world.hub.merge(reverts(world)[1])
    world.drain()
    world.say(merged, REVERT)
    phrases = "#2 reverts", "#2 is open", "#3 reverts", "#3 is merged", "#3 has reverted"
    world.expect_replies(merged, *phrases)


def test_refusals_name_the_next_step(world, merged):
    world.say(merged, REVERT, by="triage")
    world.say(merged, '@bot revert -m "breaks it" -c odd')
    world.extra_rights = {}
    world.say(merged, REVERT)
    world.extra_rights, world.hub.lets_actions_open_pulls = {"contents": "write"}, False
    world.say(merged, REVERT)
    world.hub.lets_actions_open_pulls = True
    world.say(merged, REVERT)
    phrases = (
        "write access",
        "The classes are",
        "`contents: write`",
        "Allow GitHub Actions",
        "opened",
    )
    world.expect_replies(merged, *phrases)
    unmerged = world.open({"notes.txt": 1})
    world.say(unmerged, REVERT)
    world.expect_replies(unmerged, "is not merged")


def test_in_a_stack_those_that_landed_above_go_too(world):
    low, middle, top = ghstack.submit(world.hub, {"a.txt": 1}, {"b.txt": 1}, {"b.txt": 2})
    world.drain()
    world.say(top, "@bot merge")
    world.say(middle, REVERT)
    world.say(reverts(world)[0], "@bot merge")
    world.ignore_replies()
    assert [each.labels for each in (low, middle, top)] == [["Merged"], ["Reverted"], ["Reverted"]]
    assert world.hub.origin.read(world.hub.branches["main"], "b.txt") is None
    world.say(top, "@bot merge")
    assert world.hub.origin.read(world.hub.branches["main"], "b.txt") == "2"


@pytest.mark.parametrize(
    ("files", "days", "state"),
    [
        ({"src/a": 100}, 1, "success"),
        ({"src/a": 100, "src/b": 105}, 1, "failure"),
        ({"src/a": 101}, 1, "failure"),
        ({"src/a": 100}, 15, "failure"),
    ],
)
def test_anybodys_revert_passes_only_if_it_is_exact_and_recent(world, files, days, state):
    hub = world.hub
    gain = hub.land(FASTER)
    hub.origin.epoch += days * 86400
    tip = hub.land({"notes.txt": 1})
    pull = world.open(head=hub.origin.commit(tip, files, f"Undo\n\nThis reverts commit {gain}."))
    assert world.state(pull) == state


def test_an_exact_revert_that_breaks_a_benchmark_is_blocked(world):
    hub = world.hub
    hub.land({"src/a": 0})
    fix = hub.land({"src/a": 100})
    pull = world.open(head=hub.origin.commit(fix, {"src/a": 0}, f"This reverts commit {fix}."))
    assert world.state(pull) == "failure"


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_benchmark_measures_a_merged_pull_requests_own_change(make_world, method):
    world = make_world()
    pull = world.open({"src/a": 106})
    world.hub.land({"src/b": 120})
    world.hub.merge(pull, method)
    world.hub.land({"src/a": 130})
    world.say(pull, "@bot benchmark")
    assert world.status(pull) == ("failure", "1 regression: +6.0% in a")
    assert "## ❌ 1 Regression" in world.report(pull)
    world.say(pull, "@bot benchmark")
    world.expect_replies(pull, "arrived after the merge", "has been measured")


def test_the_first_of_two_overlapping_reverts_counts(world):
    world.ignore_replies()
    low, top = ghstack.submit(world.hub, {"a.txt": 1}, {"b.txt": 1})
    world.drain()
    world.say(top, "@bot merge")
    for pull in (top, low):
        world.say(pull, '@bot revert -m "breaks it [skip ci]" -c weird')
    first = world.hub.pulls[3]
    assert "skip ci" not in world.hub.origin.message(first.head)
    world.say(first, "@bot merge")
    assert (low.labels, top.labels) == (["Merged"], ["Reverted"])

    world.hub.ci(top, {"test": PENDING})
    world.say(top, "@bot merge")
    world.hub.close(top)
    world.drain()
    assert "Merge failed" in world.replies(top)[-1]
