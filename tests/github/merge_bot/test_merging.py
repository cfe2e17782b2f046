"""`merge` where it heeds the other checks."""

import pytest

from tests.support.fake_github.ci import CANCELLED, PASS, PENDING, SKIPPED, failing
from tests.support.fake_github.model import Rules

HARMLESS, SLOWER = {"notes.txt": "words"}, {"src/a": 106}
SUM, FORCE = failing("test_sum"), '@bot merge -f "fixes the release"'


@pytest.fixture
def world(merge_bot):
    return merge_bot


@pytest.fixture
def pull(world):
    return world.open(HARMLESS)


def test_it_waits_for_each_kind_of_check_and_goes_past_unrelated_failures(world, pull):
    hub = world.hub
    hub.ci(hub.branches["main"], {"old": SUM})
    hub.open_issue("UNSTABLE nightly", "", labels=["unstable"])
    hub.ci(pull, {"nightly": PENDING}, "Lint")
    tests = hub.ci(pull, {"old": SUM, "new": PENDING})
    hub.report(pull, "coverage", "pending")
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "- The pending checks")
    hub.finish(tests, {"new": PASS})
    world.drain()
    assert (hub.merges, pull.labels) == ([], ["merging"])
    hub.report(pull, "coverage", "success")
    world.drain()
    assert (hub.merges, pull.labels, world.sleeps) == ([pull.head], ["Merged"], [])


def test_ignoring_covers_only_the_jobs_that_fail_now(world, pull):
    tests = world.hub.ci(pull, {"old": SUM, "later": PENDING})
    world.say(pull, "@bot merge -i")
    world.expect_replies(pull, "It ignores 1 check that had failed already.")
    world.hub.finish(tests, {"later": SUM})
    world.drain()
    failed = world.replies(pull)[-1]
    assert ("CI / later" in failed, "CI / old" in failed, world.hub.merges) == (True, False, [])
    world.say(pull, "@bot merge -i")
    world.expect_replies(pull, "It is merged.")


def test_ignoring_does_not_cover_a_job_that_fails_before_the_bot_gets_to_the_command(world, pull):
    tests = world.hub.ci(pull, {"test": PENDING})
    world.hub.comment(pull, "@bot merge -i")
    world.hub.finish(tests, {"test": SUM})
    world.drain()
    world.expect_replies(pull, "1 new failure")


def test_ignoring_does_not_cover_a_regression(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot merge -i")
    world.expect_replies(pull, "The status `drcompile` is not green")


@pytest.mark.parametrize("command", ["@bot merge", "@bot merge -i", FORCE])
def test_nothing_goes_past_a_request_for_changes(world, pull, command):
    pull.reviews = {"maintain": "CHANGES_REQUESTED", "admin": "APPROVED"}
    world.say(pull, command)
    world.expect_replies(pull, "maintain requested changes")
    assert world.hub.merges == []


def test_a_request_for_changes_stops_a_merge_that_is_waiting(world, pull):
    tests = world.hub.ci(pull, {"test": PENDING})
    world.say(pull, "@bot merge")
    pull.reviews["admin"] = "CHANGES_REQUESTED"
    world.hub.finish(tests, {"test": PASS})
    world.drain()
    world.expect_replies(pull, "Merge started", "admin requested changes")


@pytest.mark.parametrize("in_ruleset", [False, True])
def test_a_token_that_may_bypass_the_rules_still_keeps_them(world, pull, in_ruleset):
    rules = Rules(("drcompile", "test"), 1, True, bypass=(world.bot,), in_ruleset=in_ruleset)
    world.hub.rules["main"] = rules
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "has 0 approvals" if in_ruleset else "still ask for a review")
    pull.reviews["maintain"] = "APPROVED"
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "such as a code owner's")
    pull.reviews["admin"] = "APPROVED"
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "The required checks that have not started: `test`")
    world.hub.ci(pull, {"test": PASS})
    world.drain()
    assert world.hub.merges == [pull.head]


def test_force_says_what_the_token_may_not_bypass_and_leaves_no_auto_merge(world, pull):
    world.hub.rules["main"], world.hub.allows_auto_merge = Rules(("test",)), True
    world.hub.ci(pull, {"test": PENDING})
    world.say(pull, FORCE)
    world.expect_replies(pull, '"test" has not succeeded.\n\nThe token may not bypass that.')
    assert (pull.auto_merge_by, pull.labels) == (None, ["benchmark -f"])


def test_force_goes_past_the_queue_if_the_token_may(world):
    world.hub.has_merge_queue, world.bot = True, "gatekeeper[bot]"
    world.hub.rules["main"] = Rules(bypass=(world.bot,))
    pull = world.open(HARMLESS)
    world.say(pull, FORCE)
    world.expect_replies(pull, "It is merged.")


def test_without_the_right_to_look_it_says_what_to_grant(world, pull):
    world.extra_rights |= {"checks": "none"}
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "Give the plan and report jobs, or your GitHub App, `checks: read`")
    assert world.hub.merges == []


def test_a_regression_after_a_forced_merge_gets_a_new_comment(world):
    pull = world.hub.open(SLOWER, author="maintain")
    run = world.start()
    world.say(pull, FORCE)
    world.expect_replies(pull, "It is merged.")
    run.finish()
    run.again().report_job()
    world.expect_replies(pull, "@maintain @write This was merged with an override.")
    assert "+6.0% in a" in world.replies(pull)[-1]


def test_a_push_ends_the_request_with_a_word(world, pull):
    world.hub.ci(pull, {"test": PENDING})
    world.say(pull, "@bot merge")
    world.push(pull, {"notes.txt": "more"})
    world.expect_replies(pull, "Merge started", "has changed since the command")
    assert (world.hub.merges, pull.labels) == ([], [])


@pytest.mark.parametrize("order", [[0, 0], [1, 0]])
def test_cancel_withdraws_in_whichever_order_the_jobs_run(world, pull, order):
    tests = world.hub.ci(pull, {"test": PENDING})
    world.hub.comment(pull, "@bot merge")
    world.hub.comment(pull, "@bot merge --cancel")
    for index in order:
        world.start(world.hub.deliveries.pop(index)).finish()
    world.hub.finish(tests, {"test": PASS})
    world.drain()
    assert (world.hub.merges, pull.labels) == ([], [])
    assert "cancel" in world.replies(pull)[-1]
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "It is merged.")


def test_cancel_leaves_the_queue(world):
    world.hub.has_merge_queue, world.bot = True, "gatekeeper[bot]"
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    assert pull.labels == ["merging"]
    world.say(pull, "@bot merge --cancel", by="read")
    world.say(pull, "@bot merge --cancel")
    world.expect_replies(pull, "in the merge queue", "needs write access", "Merge cancelled")
    assert (pull.queued, pull.labels) == (False, [])


def test_a_new_failure_takes_it_out_of_the_queue(world):
    world.hub.has_merge_queue, world.bot = True, "gatekeeper[bot]"
    pull = world.open({"notes.txt": 1})
    world.say(pull, "@bot merge")
    world.hub.ci(pull, {"test": failing("test_sum")})
    world.drain()
    world.expect_replies(pull, "in the merge queue", "1 new failure")
    assert (pull.queued, pull.labels) == (False, [])


@pytest.mark.parametrize(
    ("first", "reply"), [({"lint": PASS, "test": CANCELLED}, "1 new failure"), ({}, "pending")]
)
def test_a_run_that_skips_the_tests_does_not_stand_for_one_that_has_not_run_them(
    world, pull, first, reply
):
    world.hub.ci(pull, first)
    world.hub.ci(pull, {"lint": PASS, "test": SKIPPED})
    world.say(pull, "@bot merge")
    world.expect_replies(pull, reply)
    assert not world.hub.merges


def test_it_warns_that_the_end_of_another_apps_check_may_go_unheard(world, pull):
    world.hub.ci(pull, {"scan": PENDING}, workflow=None)
    world.say(pull, "@bot merge")
    world.expect_replies(pull, "may not tell the bot of the end of `scan`")


def test_cancel_turns_auto_merge_off_without_the_setting(world, pull):
    world.configure('merge = "squash"\nauto = true')
    world.hub.merge_obstacle, world.hub.allows_auto_merge = "A review is required.", True
    for command in ("merge -i", "merge", "merge --cancel"):
        world.say(pull, f"@bot {command}")
    world.expect_replies(pull, "Set `other-checks = true`", "auto-merge", "Merge cancelled")
    assert pull.auto_merge_by is None


def test_the_labels_follow_a_merge_by_hand(world, pull):
    world.hub.ci(pull, {"test": PENDING})
    world.say(pull, "@bot merge")
    world.hub.merge(pull)
    world.drain()
    world.expect_replies(pull, "It is merged.")
    assert pull.labels == ["Merged"]


def test_the_daily_sweep_makes_up_for_a_workflow_that_is_not_listed(world, pull):
    tests = world.hub.ci(pull, {"test": PENDING}, "Added later")
    world.say(pull, "@bot merge")
    world.hub.finish(tests, {"test": PASS})
    world.drain()
    assert world.hub.merges == []
    world.refresh()
    world.expect_replies(pull, "It is merged.")
