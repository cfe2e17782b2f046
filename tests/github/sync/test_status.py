"""The status is right, and never left hanging."""

import pytest

from drcompile.github.sync import open_pull_requests
from drcompile.render.markdown import messages

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}
WATCHED = 'paths = ["src/**"]'


@pytest.mark.parametrize(
    ("settings", "files", "state"),
    [
        ("", HARMLESS, "pending"),
        (WATCHED, HARMLESS, "success"),
        (WATCHED, SLOWER, "pending"),
        (WATCHED, {"uv.lock": "torch"}, "pending"),
        (WATCHED, {"src/a": None, "moved": 100}, "pending"),
        (WATCHED, {f"docs/{n}": n for n in range(299)}, "success"),
        (WATCHED, {f"docs/{n}": n for n in range(300)} | SLOWER, "pending"),
        ('skip-branches = ["ma*"]', SLOWER, "success"),
    ],
)
def test_a_new_commit_gets_a_status_unasked(make_world, settings, files, state):
    world = make_world(settings)
    pull = world.open(files)
    assert (world.state(pull), pull.comments) == (state, [])


def test_auto_measures_branches_and_dependabot_but_not_forks(make_world):
    world = make_world("auto = true")
    assert world.state(world.open(SLOWER)) == "failure"
    assert world.state(world.open({"uv.lock": "torch"}, author="dependabot[bot]")) == "success"
    assert world.state(world.open(SLOWER, author="stranger", fork=True)) == "pending"


def test_the_true_merge_base_is_measured_and_trunk_may_move(world):
    fork_point = world.hub.branches["main"]
    pull = world.open(HARMLESS)
    tip = world.hub.land({"src/a": 90})
    (run,) = world.say(pull, "@bot benchmark")
    assert (run.plan.base, run.plan.target, run.plan.settings_commit) == (fork_point, tip, tip)
    world.hub.land({"src/a": 80})
    world.poke(pull)
    assert world.state(pull) == "success"


def test_no_merge_base_is_an_error(world):
    pull = world.open(head=world.hub.origin.commit(None, SLOWER))
    assert world.say(pull, "@bot benchmark") == []
    assert world.status(pull)[0] == "error"
    assert "no merge base" in world.status(pull)[1]
    world.expect_replies(pull, "no merge base")


def test_a_stacked_pull_request_pays_only_for_its_own_change(world):
    lower = world.open(SLOWER, branch="gh/u/1/head")
    world.hub.branches["gh/u/2/base"] = lower.head
    upper = world.open(HARMLESS, base="gh/u/2/base", branch="gh/u/2/head")
    world.say(upper, "@bot benchmark")
    assert world.state(upper) == "success"

    world.hub.merge(lower)
    world.hub.retarget(upper, "main")
    world.hub.rebase(upper)
    assert world.say(upper, "@bot benchmark")
    assert world.state(upper) == "success"


def test_a_changed_base_branch_voids_the_result_even_of_a_run_under_way(world):
    world.hub.branches["lower"] = world.hub.origin.commit(world.hub.branches["main"], SLOWER)
    done, under_way = world.open(HARMLESS, base="lower"), world.open(HARMLESS, base="lower")
    world.say(done, "@bot benchmark")
    world.hub.comment(under_way, "@bot benchmark")
    run = world.start()
    world.hub.retarget(done, "main")
    world.hub.retarget(under_way, "main")
    world.drain()
    run.finish()
    assert (world.state(done), world.state(under_way)) == ("pending", "pending")


def test_a_second_pull_request_cannot_turn_a_shared_commit_green(make_world):
    world = make_world('skip-branches = ["scratch"]')
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    world.hub.branches["scratch"] = world.hub.branches["main"]
    world.open(head=pull.head, base="scratch", branch=pull.branch)
    assert world.status(pull) == ("failure", "#1: 1 regression: +6.0% in a")

    world.hub.close(pull)
    world.drain()
    assert world.state(pull) == "success"


@pytest.mark.parametrize("leaves", ["close", "push", "merge"])
def test_a_red_pull_request_that_leaves_a_shared_commit_gives_the_other_its_verdict(
    make_world, leaves
):
    world = make_world('skip-branches = ["scratch"]')
    hub, red = world.hub, world.open(SLOWER)
    world.say(red, "@bot benchmark")
    hub.branches["scratch"] = hub.branches["main"]
    other = world.open(head=red.head, base="scratch", branch="another")
    assert world.state(other) == "failure"
    if leaves == "close":
        hub.close(red)
        hub.budget = 200  # Too little for a sweep, so the event itself must do it.
    elif leaves == "push":
        hub.push(red, HARMLESS)
    else:
        hub.merge(red)
        hub.open(HARMLESS)  # A merge wakes nothing, so it waits for any other event.
    world.drain()
    assert world.status(other) == ("success", "No run needed: skip-branches has scratch")


def test_pull_requests_that_share_a_commit_share_its_run(world):
    pull = world.open(SLOWER)
    twin = world.open(head=pull.head)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    assert world.say(twin, "@bot benchmark") == []
    run.finish()
    assert "NEW REGRESSION" in world.report(twin)


def test_a_late_run_for_an_old_commit_leaves_the_newer_verdict(world):
    pull = world.open(HARMLESS)
    world.hub.comment(pull, "@bot benchmark")
    slow = world.start()
    slow.upload(*slow.parts())  # So the push comes too late to stop it.
    world.push(pull, SLOWER)
    world.say(pull, "@bot benchmark")
    before = world.report(pull)
    slow.report_job()
    assert (world.state(pull), world.report(pull)) == ("failure", before)
    assert world.hub.status(slow.plan.head).state == "success"


def test_a_push_that_races_the_plan_gets_neither_its_run_nor_its_verdict(world):
    pull = world.open(HARMLESS)
    asked_for = pull.head
    world.server.on("POST /statuses", lambda: world.hub.push(pull, SLOWER))
    assert world.say(pull, "@bot benchmark") == []
    assert "to measure this commit" in world.hub.status(asked_for).description
    assert "to measure this commit" in world.status(pull)[1]
    assert not any(run.cancelled for run in world.hub.runs.values())


def test_a_forks_push_after_the_comment_is_not_run(world):
    pull = world.open(HARMLESS, author="stranger", fork=True)
    world.hub.comment(pull, "@bot benchmark")
    world.hub.push(pull, SLOWER)
    assert world.drain() == []
    assert world.say(pull, world.replies(pull)[0].split("`")[-2])


def test_a_run_with_no_measurements_is_an_error_that_can_be_retried(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start().report_job()
    assert world.state(pull) == "error"
    assert "cancelled, timed out or crashed" in world.status(pull)[1]
    assert f"/actions/runs/{run.record.id}#" in world.hub.status(pull.head).url
    assert "Could not measure" in world.report(pull)
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"


@pytest.mark.parametrize(("mode", "state"), [("block", "error"), ("report", "success")])
def test_a_run_that_never_reports_is_ended_by_the_daily_refresh(world, mode, state):
    world.variable = mode
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.refresh()
    assert "Measuring" in world.status(pull)[1]
    run.end()
    world.start(("workflow_run", world.hub.start_run("schedule")))
    assert world.state(pull) == state
    assert "cancelled, timed out or crashed" in world.status(pull)[1]
    assert f"/actions/runs/{run.record.id}#" in world.hub.status(pull.head).url


def test_an_error_is_not_retried_by_every_event(make_world):
    world = make_world("auto = true")
    pull = world.hub.open(SLOWER)
    world.start().report_job()
    assert world.poke(pull) == []
    world.hub.label(pull, "benchmark")
    assert world.drain()


def test_report_mode_comments_and_stays_green(make_world):
    world = make_world('mode = "report"')
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    assert world.status(pull) == ("success", "Report only: 1 regression: +6.0% in a")
    assert {status.state for status in world.hub.statuses[pull.head]} == {"success"}
    assert "1 Regression (report only)" in world.report(pull)

    world.configure('mode = "block"')
    world.start(("push",))
    assert world.state(pull) == "failure"
    assert "\nThe gate only reports" not in world.report(pull)


@pytest.mark.parametrize("variable", ["off", " Off ", "report"])
def test_the_variable_unblocks_every_pull_request_at_the_next_event(world, variable):
    red, waiting, other = world.open(SLOWER), world.open(SLOWER), world.open(HARMLESS)
    world.say(red, "@bot benchmark")
    world.variable, world.server.page_size = variable, 2
    world.push(other, HARMLESS)
    assert {world.state(pull) for pull in (red, waiting, other)} == {"success"}

    world.variable = ""
    world.poke(other)
    assert [world.state(pull) for pull in (red, waiting, other)] == [
        "failure",
        "pending",
        "pending",
    ]


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [("", "off", "success"), ("", "report", "success"), ("report", "", "failure")],
)
def test_a_run_does_not_undo_a_change_of_the_variable(world, before, after, state):
    world.variable = before
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.variable = after
    world.refresh()
    run.finish()
    assert world.state(pull) == state


def test_a_run_ends_in_the_mode_that_the_settings_have_by_then(make_world):
    world = make_world('mode = "report"')
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.configure("")
    run.finish()
    assert world.state(pull) == "failure"


def test_returning_to_block_mode_leaves_no_unvisited_green(make_world, monkeypatch):
    monkeypatch.setitem(open_pull_requests._VISITS, "thorough", 1)
    world = make_world(f'mode = "report"\n{WATCHED}')
    pulls = [world.open(files) for files in (HARMLESS, SLOWER, SLOWER)]
    world.say(pulls[1], "@bot benchmark")
    world.configure(WATCHED)
    world.refresh()
    assert [world.state(pull) for pull in pulls] == ["success", "pending", "pending"]
    world.refresh()
    assert world.state(pulls[1]) == "failure"


def test_the_variable_can_make_report_mode_block(make_world):
    world = make_world('mode = "report"')
    world.variable = "block"
    assert world.state(world.open(SLOWER)) == "pending"


def test_bad_settings_are_an_error_that_can_be_overridden(make_world):
    world = make_world('treshold = "2%"')
    pull = world.open(SLOWER)
    assert world.state(pull) == "error"
    assert world.say(pull, "@bot benchmark") == []
    assert 'Did you mean "threshold"?' in world.replies(pull)[0]
    world.say(pull, '@bot benchmark -f "fixes the settings"')
    assert world.state(pull) == "success"


def test_a_pull_request_from_before_adoption_gets_a_status_and_a_verdict(make_world):
    world = make_world(files={"pyproject.toml": None})
    pull = world.hub.open(SLOWER)
    world.hub.deliveries.clear()
    world.configure("")
    world.start(("push",))
    assert world.state(pull) == "pending"
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"


def test_a_merge_group_passes_on_its_pull_requests_verdicts(world):
    green, overridden, red, unmeasured = (world.open(f) for f in (HARMLESS, SLOWER, SLOWER, SLOWER))
    for pull in (green, overridden, red):
        world.say(pull, "@bot benchmark")
    world.say(overridden, '@bot benchmark -f "worth it"')
    hub = world.hub
    first = hub.enqueue(green)
    second = hub.enqueue(overridden, behind=first)
    third = hub.enqueue(red, behind=second)
    behind_red = hub.enqueue(green, behind=hub.enqueue(red))
    alone = hub.enqueue(unmeasured)
    assert world.drain() == []
    assert hub.status(second).description == "Not measured in the queue. Green on #1, #2"
    states = [hub.status(commit).state for commit in (first, second, third, behind_red, alone)]
    assert states == ["success", "success", "failure", "failure", "failure"]


@pytest.mark.parametrize("variable", ["off", "report"])
def test_a_merge_group_is_green_outside_block_mode(world, variable):
    world.variable = variable
    commit = world.hub.enqueue(world.open(SLOWER))
    world.drain()
    assert world.hub.status(commit).state == "success"


def test_rewording_the_messages_changes_no_state(make_world, monkeypatch):
    world = make_world('mode = "report"')
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    monkeypatch.setattr(messages, "REPORT_ONLY", "Advisory:")
    monkeypatch.setattr(messages, "overridden", lambda by, reason: f"{reason} (says {by})")
    world.configure('mode = "block"')
    world.refresh()
    assert world.state(pull) == "failure"
    assert "\nIntended?" in world.report(pull)
    world.say(pull, '@bot benchmark -f "the new pass: worth it"')
    assert "\n> the new pass: worth it\n" in world.report(pull)
