"""`@bot merge`."""

import pytest

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}


@pytest.fixture
def world(make_world):
    world = make_world('merge = "squash"')
    world.extra_rights = {"contents": "write"}
    return world


def test_merge_is_off_by_default(world):
    world.configure("")
    pull = world.open(HARMLESS)
    assert world.say(pull, "@bot merge") == []
    assert "`merge` is off" in world.replies(pull)[0]


def test_merge_measures_then_merges_that_commit(world):
    pull = world.open(HARMLESS)
    world.hub.comment(pull, "@bot merge")
    run = world.start()
    assert "It will be merged if the benchmarks pass" in world.replies(pull)[0]
    assert world.hub.merges == []
    run.finish()
    assert world.hub.merges == [pull.head]
    assert world.replies(pull) == [
        f"### Merge started\n\nFor `{pull.head[:7]}`. No other check is read, since `other-checks` "
        "is off. It is merged."
    ]


def test_a_later_override_does_not_revive_a_failed_merge(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot merge")
    assert world.replies(pull)[1].startswith("### Merge failed\n\nThe status `drcompile` is not")
    world.say(pull, '@bot benchmark -f "worth it"')
    assert world.hub.merges == []


def test_force_overrides_first(world):
    pull = world.open(SLOWER)
    assert world.say(pull, '@bot merge -f "fixes the release"') == []
    assert world.status(pull) == ("success", "Overridden by write: fixes the release")
    assert world.hub.merges == [pull.head]
    world.expect_replies(pull, "It is merged.")


def test_an_author_who_may_ask_may_not_merge(world):
    world.configure("merge = true\nauthor-can-ask = true")
    pull = world.open(HARMLESS, author="stranger", fork=True)
    assert world.say(pull, "@bot merge", "stranger") == []
    assert "Merging needs write access" in world.replies(pull)[0]


@pytest.mark.parametrize("moment", ["OnePull", "PUT .*/merge"])
def test_a_push_during_the_run_fails_the_merge(world, moment):
    pull = world.open(HARMLESS)
    world.hub.comment(pull, "@bot merge")
    run = world.start()
    world.server.on(moment, lambda: world.hub.push(pull, SLOWER))
    run.finish()
    world.drain()
    assert world.hub.merges == []
    assert "has changed since the command" in world.replies(pull)[-1]


@pytest.mark.parametrize("fault", ["502", "502 after", "dropped after"])
def test_a_fault_merges_once(world, fault):
    pull = world.open(HARMLESS)
    world.server.on("PUT .*/merge", fault)
    world.say(pull, "@bot merge")
    assert world.hub.merges == [pull.head]
    assert [reply.endswith("It is merged.") for reply in world.replies(pull)] == [True]


def test_a_temporary_refusal_to_merge_is_retried(world):
    pull = world.open(HARMLESS)
    world.hub.merge_obstacle = "Base branch was modified. Review and try the merge again."
    world.server.on("PUT .*/merge", lambda: setattr(world.hub, "merge_obstacle", None), skip=1)
    world.say(pull, "@bot merge")
    assert world.hub.merges == [pull.head]
    world.expect_replies(pull, "It is merged.")


@pytest.mark.parametrize("change", ["push", "retarget"])
def test_unmet_requirements_turn_on_auto_merge_until_the_next_change(world, change):
    world.configure('merge = "squash"\npaths = ["src/**"]')
    world.hub.merge_obstacle, world.hub.allows_auto_merge = "A review is required.", True
    pull = world.open(HARMLESS)
    world.server.on("enablePullRequestAutoMerge", "502 after")
    world.say(pull, "@bot merge")
    assert pull.auto_merge_by == world.bot
    assert "auto-merge takes it from here" in world.replies(pull)[0]
    if change == "push":
        world.hub.push(pull, {"notes.txt": "more"})
    else:
        world.hub.branches["release"] = world.hub.branches["main"]
        world.hub.retarget(pull, "release")
    # A green status would set it off.
    armed = []
    world.server.on('"context": "drcompile"', lambda: armed.append(pull.auto_merge_by))
    world.drain()
    assert (armed, pull.auto_merge_by) == ([None], None)
    assert world.replies(pull)[1].startswith("### Merge failed")


def test_auto_merge_is_stopped_however_its_reply_is_worded(world, monkeypatch):
    monkeypatch.setattr(
        "drcompile.render.markdown.merge_bot.replies.AUTO_MERGE", "GitHub will merge it."
    )
    world.hub.merge_obstacle, world.hub.allows_auto_merge = "A review is required.", True
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    assert pull.auto_merge_by == world.bot
    world.push(pull, {"notes.txt": "more"})
    assert pull.auto_merge_by is None
    world.expect_replies(pull, "GitHub will merge it.", "Merge failed")


def test_a_fault_just_after_auto_merge_is_stopped_does_not_lose_the_reply(world):
    world.hub.merge_obstacle, world.hub.allows_auto_merge = "A review is required.", True
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    world.server.on("disablePullRequestAutoMerge", "502 after")
    world.push(pull, {"notes.txt": "more"})
    world.push(pull, {"notes.txt": "and more"})
    assert pull.auto_merge_by is None
    assert [reply.split("\n")[0] for reply in world.replies(pull)] == [
        "### Merge started",
        "### Merge failed",
    ]


def test_without_auto_merge_githubs_reason_is_passed_on(world):
    world.hub.merge_obstacle = "A review is required."
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    assert "> A review is required." in world.replies(pull)[-1]


def test_the_default_token_does_not_stall_a_queue(world):
    world.hub.has_merge_queue = True
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    assert (pull.queued, pull.auto_merge_by, world.hub.merges) == (False, None, [])
    assert "a GitHub App's `token`" in world.replies(pull)[-1]


def test_merge_adds_to_the_queue_once(world):
    world.hub.has_merge_queue, world.bot = True, "gatekeeper[bot]"
    pull = world.open(HARMLESS)
    world.server.on("enqueuePullRequest", "502 after")
    world.say(pull, "@bot merge")
    assert (pull.queued, world.hub.merges) == (True, [])
    assert world.replies(pull)[0].endswith("It is in the merge queue.")


def test_a_missing_merge_permission_is_explained(world):
    world.extra_rights = {}
    pull = world.open(HARMLESS)
    world.say(pull, "@bot merge")
    assert "> Resource not accessible by integration" in world.replies(pull)[-1]
    assert "`contents: write`" in world.replies(pull)[-1]
    assert world.state(pull) == "success"


def test_a_403_for_another_reason_is_quoted_and_blames_no_permission(world):
    pull = world.open(HARMLESS)
    pull.stacked = True
    world.say(pull, "@bot merge")
    assert "> Merging stacked PRs via this endpoint is not supported." in world.replies(pull)[-1]
    assert "contents: write" not in world.replies(pull)[-1]


def test_ghstack_is_sent_to_its_own_tool(world):
    pull = world.open(HARMLESS, branch="gh/u/1/head")
    world.say(pull, "@bot merge")
    assert "`ghstack land`" in world.replies(pull)[0]
