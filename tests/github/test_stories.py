"""Whole threads of pull requests, as people would have them."""

import pytest

from tests.support.act.tools import play
from tests.support.fake_github import ghstack
from tests.support.fake_github.ci import PASS, PENDING, failing
from tests.support.stories import MERGE_BOT, stuck_rock

BROKEN = {name: failing("test_download") for name in ("linux", "mac", "windows")}


def test_a_stack_with_unrelated_failures_lands_is_reverted_and_lands_again(merge_bot):
    world, hub = merge_bot, merge_bot.hub
    hub.ci(hub.branches["main"], BROKEN | {"cuda": PASS, "rocm": PASS, "slow": PASS})
    lower, top = ghstack.submit(hub, {"src/a": 100.5}, {"src/b": 100.4}, author="maintain")
    hub.ci(lower, BROKEN)
    tests = hub.ci(top, BROKEN | {"cuda": failing("test_race"), "rocm": failing("test_race")})
    hub.finish(tests, {"cuda": PASS, "rocm": PASS})
    world.drain()
    assert "## ✅ You can merge normally! (5 Unrelated Failures)\n" in world.report(top)
    assert "<b>FLAKY</b> (2)" in world.report(top)
    assert "<b>BROKEN TRUNK</b> (3)" in world.report(top)
    assert f"| #{lower.number} | `{lower.head[:7]}` | ✅ No regression" in world.report(top)

    slow = hub.ci(top, {"slow": PENDING})
    world.say(top, "@bot merge")
    world.expect_replies(top, "Merge started")
    assert top.labels == ["merging"]

    hub.finish(slow, {"slow": failing("test_big_model")})
    world.drain()
    world.expect_replies(top, "### Merge failed\n\n1 new failure:\n\n- [`CI / slow`]")
    assert "## ❌ 1 New Failure, 5 Unrelated Failures\n" in world.report(top)
    assert top.labels == []

    ghstack.submit(hub, {"src/a": 100.5}, {"src/b": 100.3}, author="maintain", pulls=[lower, top])
    hub.ci(top, BROKEN | {"slow": PASS})
    world.drain()
    world.say(top, "@bot merge")
    world.expect_replies(top, "It has landed as", "so this pull request is closed")
    world.expect_replies(lower, "so this pull request is closed")
    assert hub.origin.numbers_in(hub.branches["main"], "src") == {"a": 100.5, "b": 100.3}
    assert [(x.state, x.labels) for x in (lower, top)] == [("closed", ["Merged"])] * 2

    world.say(top, '@bot revert -m "breaks the nightly build" -c nosignal')
    revert = hub.pulls[top.number + 1]
    world.expect_replies(top, f"@maintain #{revert.number} reverts this pull request")
    world.say(revert, "@bot merge")
    world.expect_replies(revert, "It is merged.")
    world.expect_replies(top, "This one is open again")
    assert hub.origin.numbers_in(hub.branches["main"], "src") == {"a": 100.5, "b": 100}
    assert (top.state, top.labels) == ("open", ["Reverted"])

    world.say(top, "@bot merge")
    world.expect_replies(top, "It has landed as", "so this pull request is closed")
    assert hub.origin.numbers_in(hub.branches["main"], "src") == {"a": 100.5, "b": 100.3}
    assert (top.state, top.labels) == ("closed", ["Merged"])


def test_a_forced_merge_lands_at_once_with_five_checks_pending(make_world):
    world = make_world(MERGE_BOT)
    world.extra_rights = {"contents": "write"}
    stuck_rock(world, {"src/a": 106})


@pytest.mark.slow
def test_the_same_under_act(tmp_path):
    play("stuck_rock", tmp_path)


def test_a_fork_that_force_pushes_one_tree_nine_times_is_measured_once(make_world):
    world = make_world(MERGE_BOT)
    pull = world.open({"src/a": 106}, author="stranger", fork=True)
    world.hub.label(pull, "benchmark")
    run = world.start()

    later_runs = []
    for push in range(9):
        world.hub.amend(pull)
        later_runs += world.drain()
        if push == 3:
            run.finish()

    assert (bool(run.plan), run.record.cancelled, later_runs) == (True, False, [])
    assert world.status(pull) == ("failure", "1 regression: +6.0% in a")
    assert f"`{pull.head[:7]}` reuses the run of `{run.plan.head[:7]}`" in world.report(pull)
