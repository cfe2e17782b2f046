"""`-f` and the label `benchmark -f`."""

import pytest

from tests.support.fake_github.trunk import record_trunk, records
from tests.support.markdown import rendered

FORCE, LABEL = '@bot benchmark -f "the new pass is worth it"', "benchmark -f"


@pytest.fixture
def red(world):
    pull = world.open({"src/a": 106})
    world.say(pull, "@bot benchmark")
    return pull


def test_an_override_goes_green_with_its_author_and_reason(world, red):
    assert world.say(red, FORCE, "admin") == []
    assert world.status(red) == ("success", "Overridden by admin: the new pass is worth it")
    assert red.labels == [LABEL]
    assert "## ⚠️ Overridden by admin: 1 Regression" in world.report(red)
    assert "NEW REGRESSION" in world.report(red)
    assert "\nIntended?" not in world.report(red)


def test_removing_the_label_restores_the_verdict_and_the_comment(world, red):
    before = world.report(red)
    world.say(red, FORCE)
    world.hub.unlabel(red, LABEL, "triage")
    world.drain()
    assert world.status(red) == ("failure", "1 regression: +6.0% in a")
    assert world.report(red) == before
    assert "\nIntended?" in before


def test_the_label_overrides_too(world, red):
    world.hub.label(red, "Benchmark -F", "maintain")
    world.drain()
    assert world.status(red) == ("success", "Overridden by maintain: accepted by label")


def test_override_role_raises_the_role_needed(make_world):
    world = make_world('override-role = "maintain"')
    pull = world.open({"src/a": 106})
    world.say(pull, FORCE, "write")
    world.hub.label(pull, LABEL, "write")
    world.drain()
    assert (world.state(pull), pull.labels) == ("pending", [])
    world.say(pull, FORCE, "maintain")
    assert world.state(pull) == "success"
    world.expect_replies(pull, "needs maintain access", "was taken off")


@pytest.mark.parametrize("verb", ["benchmark", "merge"])
@pytest.mark.parametrize("reason", ["", " fine"])
def test_a_reason_needs_two_words(world, red, verb, reason):
    world.say(red, f"@bot {verb} -f{reason}")
    assert world.state(red) == "failure"
    assert f'`@bot {verb} -f "the new pass is worth it"`' in world.replies(red)[0]


def test_a_reason_stays_text(world, red):
    world.say(red, '@bot benchmark -f "ping @everyone 🚀 <img src=x> [a](b) ' + "long " * 99 + '"')
    assert world.state(red) == "success"
    assert "@everyone" not in world.report(red)
    assert r"\<img src=x\> \[a\](b)" in world.report(red)


def test_small_slowdowns_cannot_add_up_under_an_override(world, red):
    world.say(red, FORCE)
    assert world.push(red, {"src/a": 106.8})
    assert (world.state(red), red.labels) == ("success", [LABEL])
    world.push(red, {"src/a": 107.6})
    assert (world.state(red), red.labels) == ("failure", [])
    assert "goes beyond what write accepted, in 1 benchmark" in world.replies(red)[0]


def test_a_push_is_pending_until_it_is_measured(world, red):
    world.say(red, FORCE)
    world.hub.push(red, {"notes.txt": "words"})
    run = world.start()
    assert world.state(red) == "pending"
    run.finish()
    assert world.state(red) == "success"


def test_another_row_is_not_covered(world, red):
    world.say(red, FORCE)
    world.push(red, {"src/a": 100, "src/b": 103})
    assert (world.state(red), red.labels) == ("failure", [])
    world.expect_replies(red, "goes beyond what write accepted")


def test_an_override_survives_a_rebase_and_a_passing_commit(world, red):
    world.say(red, FORCE)
    world.hub.land({"src/b": 150})
    world.hub.rebase(red)
    assert world.drain()
    assert world.status(red)[1].startswith("Overridden")
    world.push(red, {"src/a": 100})
    assert world.status(red) == ("success", "No regression in 2 benchmarks")
    world.push(red, {"src/a": 106})
    assert world.status(red)[1].startswith("Overridden")


def test_an_override_carries_from_a_commit_that_a_push_went_back_to(world, red):
    earlier = red.head
    world.push(red, {"src/a": 120})
    world.say(red, "@bot benchmark")
    world.hub.set_head(red, earlier)
    world.say(red, FORCE)
    world.push(red, {"src/a": 106.5})
    assert world.state(red) == "success"
    world.push(red, {"src/a": 110})
    assert world.state(red) == "failure"
    world.expect_replies(red, "goes beyond what write accepted")


def test_an_override_covers_one_commit_once_its_rows_are_lost(world, red):
    del red.comments[1]
    world.say(red, FORCE)
    assert "This holds for this commit only." in world.report(red)


def test_an_override_without_a_result_covers_one_commit(world):
    pull = world.open({"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.say(pull, FORCE)
    assert "Overridden by write, with no result" in world.report(pull)
    run.finish()
    assert world.state(pull) == "success"
    assert world.push(pull, {"notes.txt": "words"}) == []
    assert (world.state(pull), pull.labels) == ("pending", [])
    assert "covered only" in world.replies(pull)[0]


def test_an_override_gets_past_an_error(world):
    pull = world.open({"src/a": 106})
    world.hub.comment(pull, "@bot benchmark")
    world.start().report_job()
    assert world.state(pull) == "error"
    world.say(pull, FORCE)
    assert world.state(pull) == "success"


@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize("by_label", [False, True])
def test_a_push_that_races_an_override_is_not_covered(world, red, forced, by_label):
    hub = world.hub
    worse = hub.origin.commit(hub.branches["main"] if forced else red.head, {"src/a": 200})
    if by_label:
        hub.label(red, LABEL)
    else:
        hub.comment(red, FORCE)
    hub.set_head(red, worse)
    world.drain()
    assert (world.state(red), red.labels) == ("pending", [])
    assert f"`@bot benchmark {worse[:12]} -f" in world.replies(red)[0]


def test_a_commit_that_github_saw_elsewhere_first_is_not_covered(world, red):
    other = world.open(head=world.hub.origin.commit(red.head, {"src/a": 200}))
    other.state = "closed"
    world.hub.comment(red, FORCE)
    world.hub.set_head(red, other.head)
    world.drain()
    assert world.state(red) == "pending"
    world.expect_replies(red, "may have been pushed after you asked")


def test_a_push_to_another_branch_does_not_prevent_an_override(world):
    pull = world.hub.open({"src/a": 106})
    world.hub.deliveries.clear()
    world.hub.comment(pull, FORCE)
    world.hub.land({"notes.txt": "words"})
    world.drain()
    assert world.state(pull) == "success"


def test_a_push_while_it_is_being_written_is_measured(world, red):
    accepted = red.head
    world.server.on("POST /statuses", lambda: world.push(red, {"src/a": 200}))
    world.say(red, FORCE)
    assert (world.state(red), red.labels) == ("failure", [])
    assert any(s.context == "drcompile/overrides" for s in world.hub.statuses[accepted])
    assert not any(
        s.state == "success" for s in world.hub.statuses[red.head] if s.context == "drcompile"
    )
    world.expect_replies(red, "goes beyond what write accepted")


def test_rerunning_its_job_after_the_label_came_off_grants_nothing(world, red):
    world.hub.comment(red, FORCE)
    run = world.start().end()
    world.hub.unlabel(red, LABEL)
    world.drain()
    run.again().plan_job()
    assert (world.state(red), red.labels) == ("failure", [])
    world.expect_replies(red, "taken off after that comment")


def test_a_new_base_branch_is_measured_before_it_counts(world, red):
    world.say(red, FORCE)
    world.hub.branches["release"] = world.hub.branches["main"]
    world.hub.retarget(red, "release")
    run = world.start()
    assert world.state(red) == "pending"
    run.finish({"a": 120})
    assert (world.state(red), red.labels) == ("failure", [])
    world.expect_replies(red, "goes beyond what write accepted")


def test_editing_the_comment_widens_nothing(world, red):
    larger = world.open({"src/a": 150})
    world.say(larger, "@bot benchmark")
    world.say(larger, FORCE)
    world.say(red, FORCE)
    red.comments[1].body = world.report(larger)
    world.push(red, {"src/a": 150})
    assert world.state(red) != "success"
    assert red.labels == []
    world.expect_replies(red, "has ended or expired")


def test_a_deleted_comment_comes_back_with_the_verdict(world, red):
    del red.comments[1]
    world.poke(red)
    assert "1 regression: +6.0% in a" in world.report(red)
    assert world.state(red) == "failure"


def test_a_status_from_a_person_is_not_the_log(world, red):
    other = world.open({"src/a": 107})
    world.say(other, FORCE)
    for each in world.hub.statuses[other.head]:
        url = each.url.replace(f",{other.number},", f",{red.number},")
        world.hub.set_status(red.head, each.context, each.state, each.description, url, "write")
    assert world.state(red) == "success"
    world.poke(red)
    assert world.state(red) == "failure"


def test_repeating_it_during_a_run_keeps_what_was_accepted(world, red):
    world.say(red, FORCE)
    world.hub.land({"other.txt": "words"})
    world.hub.rebase(red)
    run = world.start()
    world.say(red, FORCE)
    run.finish()
    world.push(red, {"README.md": "words"})
    assert (world.state(red), red.labels) == ("success", [LABEL])
    world.push(red, {"src/a": 107.5})
    assert (world.state(red), red.labels) == ("failure", [])
    world.expect_replies(red, "goes beyond what write accepted")


@pytest.mark.parametrize("cost", [100, 103])
def test_repeating_it_on_a_better_commit_keeps_what_was_accepted(world, red, cost):
    world.say(red, FORCE)
    world.push(red, {"src/a": cost})
    world.say(red, FORCE)
    world.push(red, {"src/a": 106.5})
    assert (world.state(red), red.labels) == ("success", [LABEL])


def test_repeating_it_accepts_each_row_at_its_largest(world, red):
    world.push(red, {"src/b": 106})
    world.say(red, "@bot benchmark")
    world.say(red, FORCE)
    world.push(red, {"src/a": 106.8, "src/b": 100})
    world.say(red, FORCE)
    world.push(red, {"src/a": 107.5, "src/b": 106})
    assert world.state(red) == "success"
    world.push(red, {"src/b": 107.5})
    assert world.state(red) == "failure"
    world.expect_replies(red, "goes beyond what write accepted")


def test_a_long_reason_is_kept_whole_across_pushes_and_in_the_history(world, red):
    reason = "the new pass is worth it, " * 5 + "see https://example.test/design/passes"
    world.say(red, f'@bot benchmark -f "{reason}"')
    world.push(red, {"src/a": 106.5})
    assert f"<p>{reason}</p>" in rendered(world.report(red))
    world.hub.merge(red)
    record_trunk(world)
    assert records(world)[0].changes[0].override.reason == reason


@pytest.mark.parametrize("loss", ["too long", "comment deleted"])
def test_a_reason_that_cannot_be_kept_whole_is_linked(world, red, loss):
    words = "worth it " * (100 if loss == "too long" else 20)
    given = world.hub.comment(red, f'@bot benchmark -f "{words}"')
    world.drain()
    if loss == "comment deleted":
        del red.comments[1]
        world.poke(red)
    link = f"{world.hub.url}/acme/models/pull/1#issuecomment-{given.id}"
    assert f"… ([in full]({link}))" in world.report(red)


@pytest.mark.parametrize("by_label", [False, True])
def test_an_override_whose_statuses_were_deleted_is_reported_as_expired(world, red, by_label):
    if by_label:
        world.hub.label(red, LABEL)
        world.drain()
    else:
        world.say(red, FORCE)
    world.push(red, {"src/a": 106.5})
    world.hub.expire()
    world.refresh()
    assert (world.state(red), red.labels) == ("pending", [])
    (reply,) = world.replies(red)
    assert "The override has expired" in reply
    assert "The result has expired" in world.report(red)
    world.say(red, reply.split("`")[-2])
    assert world.state(red) == "success"


@pytest.mark.parametrize("given", ["comment", "label", "comment twice", "label, then comment"])
def test_going_back_to_a_commit_does_not_revive_an_expired_override(world, red, given):
    first = red.head
    if "label" in given:
        world.hub.label(red, LABEL)
        world.drain()
    else:
        world.say(red, FORCE)
    world.push(red, {"src/a": 106.5})
    if " " in given:
        world.say(red, FORCE)
    world.push(red, {"src/a": 120})
    world.hub.set_head(red, first)
    world.drain()
    assert (world.state(red), red.labels, len(world.replies(red))) == ("failure", [], 1)
    world.say(red, FORCE)
    assert (world.state(red), red.labels) == ("success", [LABEL])
