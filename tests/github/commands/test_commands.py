"""`@bot benchmark` and the label `benchmark`, from the event to the status and the comment."""

import re

import pytest

from tests.support.fake_github.model import BOT

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}


def test_regression_goes_pending_then_red_and_is_still_commented(world):
    pull = world.open(SLOWER)
    assert world.status(pull) == ("pending", 'Comment "@bot benchmark" to measure this commit')
    assert pull.comments == []

    asked = world.hub.comment(pull, "Looks fine.\r\n\r\n@bot benchmark")
    run = world.start()
    assert asked.reactions == {"+1"}
    assert world.status(pull) == ("pending", "Measuring this commit and its merge base")
    assert "## ⏳ 1 Pending\n" in world.report(pull)

    run.finish()
    assert world.status(pull) == ("failure", "1 regression: +6.0% in a")
    assert f"/actions/runs/{run.record.id}#" in world.hub.status(pull.head).url
    assert "## ❌ 1 Regression" in world.report(pull)
    assert len(pull.comments) == 2


def test_one_comment_is_edited_from_push_to_push(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    world.push(pull, {"src/a": 100})
    assert "## ⏳ Not measured yet" in world.report(pull)
    assert "The last result, which no longer counts" in world.report(pull)
    world.say(pull, "@bot benchmark")
    assert world.status(pull) == ("success", "No regression in 2 benchmarks")
    assert "## ✅ No benchmark regressed" in world.report(pull)
    assert "REGRESSION" not in world.report(pull)
    assert [comment.by for comment in pull.comments].count(BOT) == 1


@pytest.mark.parametrize("by", ["read", "triage", "stranger"])
def test_a_run_needs_write_access(world, by):
    pull = world.open(SLOWER, author=by, fork=True)
    assert world.say(pull, "@bot benchmark", by) == []
    assert pull.comments[0].reactions == {"confused"}
    assert world.replies(pull)[0].startswith("Starting a run needs write access")
    assert world.state(pull) == "pending"


def test_another_bots_comment_starts_no_job(world):
    pull = world.open(SLOWER)
    before = len(world.server.requests)
    assert world.say(pull, "@bot benchmark", "other[bot]") == []
    assert len(world.server.requests) == before


def test_a_custom_role_counts_as_the_one_it_is_built_on(world):
    world.hub.roles["custom"] = "custom"
    assert world.say(world.open(SLOWER), "@bot benchmark", "custom")


def test_a_setting_lets_the_author_ask_but_not_override(make_world):
    world = make_world("author-can-ask = true")
    pull = world.open(SLOWER, author="stranger", fork=True)
    assert not world.say(pull, "@bot benchmark", "read")
    assert world.say(pull, "@bot benchmark", "stranger")
    world.say(pull, '@bot benchmark -f "trust me"', "stranger")
    assert world.state(pull) == "failure"
    world.expect_replies(pull, "Starting a run needs write", "Overriding needs write")


def test_a_fork_gets_its_comment_and_status(world):
    pull = world.open(SLOWER, author="stranger", fork=True)
    assert f"@bot benchmark {pull.head[:12]}" in world.status(pull)[1]
    (run,) = world.say(pull, "@bot benchmark")
    assert run.plan.fork
    assert world.state(pull) == "failure"
    assert "1 Regression" in world.report(pull)


@pytest.mark.parametrize(
    "body",
    ["> @bot benchmark", "```\n@bot benchmark\n```", "@botx benchmark", "ask @bot benchmark"],
)
def test_what_is_not_said_to_the_bot_is_ignored(world, body):
    pull = world.open(SLOWER)
    assert world.say(pull, body) == []
    assert [comment.reactions for comment in pull.comments] == [set()]


def test_help_is_for_everyone_and_a_typo_gets_a_suggestion(make_world):
    world = make_world('mention = "/perf"', mention="/perf")
    pull = world.open(SLOWER)
    world.say(pull, "/perf -h", "stranger")
    world.say(pull, "/perf benchmrk")
    usage, typo = world.replies(pull)
    assert '`/perf benchmark -f "why it is worth it"`' in usage
    assert (
        typo == 'There is no command `benchmrk`. Did you mean "benchmark"? `/perf help` lists them.'
    )


def test_help_names_the_role_for_each_way_to_override(make_world):
    world = make_world('override-role = "admin"\nmerge = "squash"')
    pull = world.open(SLOWER)
    world.say(pull, "@bot help")
    forcing = [line for line in world.replies(pull)[0].splitlines() if " -f" in line]
    assert [line.endswith("| admin access |") for line in forcing] == [True] * 3


def test_a_selection_replies_without_changing_the_status(world):
    pull = world.open(SLOWER)
    (run,) = world.say(pull, "@bot benchmark -k b")
    assert run.plan.patterns == ("b",)
    assert world.state(pull) == "pending"
    (reply,) = world.replies(pull)
    assert "No regression in 1 benchmark" in reply
    assert "Selected: 1 of 1 benchmark." in reply
    summary = (run.folder / "summary.md").read_text()
    assert not re.search("No benchmark regressed|gates? this PR", reply + summary)

    world.say(pull, "@bot benchmark -k a")
    assert "NEW REGRESSION" in world.replies(pull)[-1]
    assert "Intended?" not in world.replies(pull)[-1]

    world.say(pull, "@bot benchmark")
    world.say(pull, "@bot benchmark -k b")
    assert world.state(pull) == "failure"
    world.expect_replies(pull, "No regression in 1 benchmark")


def test_asking_again_measures_nothing(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    assert world.say(pull, "@bot benchmark") == []
    assert "that verdict stands" in world.replies(pull)[0]
    world.hub.label(pull, "benchmark")
    assert world.drain() == []


def test_rerunning_or_reopening_does_not_replace_a_result(world):
    pull = world.open(SLOWER)
    (run,) = world.say(pull, "@bot benchmark")
    run.again().finish({"a": 100})
    assert run.again().plan_job().end().plan is None
    world.expect_replies(pull, "that verdict stands")
    assert world.state(pull) == "failure"

    pull.state = "closed"
    twin = world.open(head=pull.head)
    assert world.say(twin, "@bot benchmark") == []
    assert world.state(twin) == "failure"
    world.expect_replies(twin, "that verdict stands")


def test_new_settings_allow_measuring_again(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    world.configure('threshold = "10%"')
    assert world.say(pull, "@bot benchmark")
    assert world.state(pull) == "success"


def test_a_run_is_judged_by_the_settings_that_it_was_planned_with(world):
    pull = world.open(SLOWER | {"pyproject.toml": '[tool.drcompile]\nthreshold = "50%"'})
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.configure('threshold = "10%"')
    run.finish()
    assert (run.result.outcome, world.state(pull)) == ("blocked", "pending")
    assert "the settings have changed" in (run.folder / "summary.md").read_text()


def test_two_requests_at_once_start_one_run(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    world.hub.comment(pull, "@bot benchmark", "admin")
    runs = []
    world.server.on("POST /statuses", lambda: runs.append(world.start()))
    runs.append(world.start())
    assert sum(run.plan is not None for run in runs) == 1
    for run in runs:
        run.finish()
    assert "1 Regression" in world.report(pull)


def test_the_label_measures_now_and_on_every_push(world):
    pull = world.open(SLOWER, author="stranger", fork=True)
    world.hub.label(pull, "benchmark")
    assert world.drain()
    assert world.push(pull, {"src/a": 100})
    assert world.state(pull) == "success"
    world.hub.unlabel(pull, "benchmark")
    assert not world.push(pull, HARMLESS)


@pytest.mark.parametrize("label", ["benchmark", "benchmark -f"])
def test_a_label_added_without_the_role_is_removed_with_a_reply(world, label):
    pull = world.open(SLOWER)
    world.hub.label(pull, label, "triage")
    assert world.drain() == []
    assert pull.labels == []
    assert world.state(pull) == "pending"
    (reply,) = world.replies(pull)
    assert "needs write access, which triage does not have" in reply


def test_a_named_commit_must_be_head(world):
    pull = world.open(SLOWER)
    old = pull.head
    world.push(pull, HARMLESS)
    assert world.say(pull, f"@bot benchmark {old[:8]}") == []
    assert f"`@bot benchmark {pull.head[:12]}`" in world.replies(pull)[0]
    assert world.say(pull, f"@bot benchmark {pull.head[:8].upper()}")


def test_a_closed_pull_request_is_not_measured(world):
    pull = world.open(SLOWER)
    pull.state = "closed"
    assert world.say(pull, "@bot benchmark") == []
    assert world.replies(pull) == ["This pull request is closed. Reopen it first."]


def test_a_persons_comment_with_the_marker_is_left_alone(world):
    pull = world.open(SLOWER)
    theirs = world.hub.comment(pull, "<!-- drcompile report -->\nmine")
    world.say(pull, "@bot benchmark")
    assert theirs.body == "<!-- drcompile report -->\nmine"
    assert "1 Regression" in world.report(pull)


def test_an_app_writes_under_its_own_name_and_trusts_no_other(world):
    pull = world.open(HARMLESS)
    world.say(pull, "@bot benchmark")
    world.bot = "gate[bot]"
    assert world.say(pull, "@bot benchmark")
    assert world.hub.status(pull.head).by == "gate[bot]"
    assert "No benchmark regressed" in world.report(pull)


def test_the_bot_creates_its_labels(world):
    world.open(HARMLESS)
    assert world.hub.labels.keys() == {"benchmark", "benchmark -f"}
