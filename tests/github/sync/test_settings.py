"""A change of settings on the default branch reaches the pull requests that are open."""

import pytest

from drcompile.github.sync import open_pull_requests

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}
NARROW, WIDE = 'paths = ["src/b"]', 'paths = ["src/**"]'
FORCE, LABEL = '@bot benchmark -f "worth it"', "benchmark -f"
OUTDATED = 'The settings have changed. Comment "@bot benchmark" to measure this commit'


def measured(world, files):
    pull = world.open(files)
    world.say(pull, "@bot benchmark")
    return pull


def test_wider_paths_end_a_green_and_narrower_ones_give_it_back(make_world):
    world = make_world(NARROW)
    pull = world.open(SLOWER)
    states = [world.state(pull)]
    for settings in (WIDE, NARROW):
        world.change_settings(settings)
        states.append(world.state(pull))
    assert states == ["success", "pending", "success"]


@pytest.mark.parametrize(
    ("before", "after", "states"),
    [
        ('threshold = "10%"', "", ("success", "failure")),
        ("", "[tool.drcompile.benchmarks.a]\nunstable = true", ("failure", "success")),
    ],
)
def test_a_result_counts_only_under_the_settings_that_it_was_judged_by(
    make_world, before, after, states
):
    world = make_world(before)
    pull = measured(world, SLOWER)
    assert world.state(pull) == states[0]
    world.change_settings(after)
    assert world.status(pull) == ("pending", OUTDATED)
    assert "Not measured yet\n\nThe settings have changed. To measure" in world.report(pull)
    assert world.say(pull, "@bot benchmark")
    assert world.state(pull) == states[1]
    assert world.change_settings(before) == []
    assert world.state(pull) == states[0]


def test_settings_that_bear_on_no_verdict_void_none(world):
    pull = measured(world, HARMLESS)
    world.change_settings('auto = true\nshards = 2\nskip-branches = ["old"]\nmerge = "squash"')
    assert world.status(pull) == ("success", "No regression in 2 benchmarks")


def test_a_typo_is_an_error_and_its_correction_restores_each_verdict(world):
    pulls = [measured(world, HARMLESS), measured(world, SLOWER)]
    world.change_settings('treshold = "1%"')
    pulls.append(world.open(SLOWER))
    assert [world.state(pull) for pull in pulls] == ["error"] * 3
    assert world.change_settings('threshold = "1%"') == []
    assert [world.state(pull) for pull in pulls] == ["success", "failure", "pending"]


@pytest.mark.parametrize("broken", ['override-role = "admin"\n[[[', 'overide-role = "admin"'])
def test_broken_settings_never_lower_the_right_to_override(make_world, broken):
    world = make_world('override-role = "admin"')
    pull = measured(world, SLOWER)
    world.change_settings(broken)
    world.say(pull, FORCE, "write")
    world.hub.label(pull, LABEL, "write")
    world.drain()
    assert (world.state(pull), pull.labels) == ("error", [])
    world.change_settings('override-role = "admin"')
    assert world.state(pull) == "failure"
    world.expect_replies(pull, "needs admin access", "was taken off")


def test_broken_settings_end_no_override_and_take_off_no_label(make_world):
    world = make_world("author-can-ask = true")
    pull = world.open(SLOWER, author="triage")
    world.hub.label(pull, "benchmark", "triage")
    world.drain()
    world.say(pull, FORCE)
    for settings in ("[[[", "author-can-ask = true"):
        world.change_settings(settings)
        assert (world.state(pull), pull.labels) == ("success", ["benchmark", LABEL])


def test_a_higher_role_ends_the_overrides_of_those_who_lack_it(world):
    pulls = {by: measured(world, SLOWER) for by in ("write", "admin")}
    for by, pull in pulls.items():
        world.say(pull, FORCE, by)
    world.change_settings('override-role = "maintain"')
    found = [(world.state(pull), pull.labels) for pull in pulls.values()]
    assert found == [("failure", []), ("success", [LABEL])]
    (reply,) = world.replies(pulls["write"])
    assert "needs maintain access, which write does not have" in reply
    world.change_settings("")
    assert world.state(pulls["write"]) == "failure"


def test_an_override_that_was_carried_is_checked_again_under_a_tighter_threshold(make_world):
    world = make_world('threshold = "3%"')
    given, carried = measured(world, SLOWER), measured(world, SLOWER)
    for pull in (given, carried):
        world.say(pull, FORCE)
    world.push(carried, {"src/a": 108})
    assert world.state(carried) == "success"
    world.change_settings("")
    assert (world.state(given), world.state(carried)) == ("success", "pending")
    world.say(carried, "@bot benchmark")
    assert (world.state(carried), carried.labels) == ("failure", [])
    world.expect_replies(carried, "goes beyond what write accepted")


def test_a_job_that_read_the_old_settings_does_not_undo_the_new_ones(make_world):
    world = make_world(NARROW)
    world.server.on("POST /statuses", lambda: world.change_settings(WIDE))
    assert world.state(world.open(SLOWER)) == "pending"


def test_a_sweep_under_old_settings_does_not_undo_the_new_ones(world):
    pull = measured(world, SLOWER)
    world.server.on("POST /statuses", lambda: world.change_settings(""))
    world.change_settings('mode = "report"')
    assert world.state(pull) == "failure"


def test_a_merge_ignores_a_result_under_old_settings(make_world):
    world = make_world('merge = "squash"\nthreshold = "10%"')
    world.extra_rights = {"contents": "write"}
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot merge")
    run = world.start()
    world.configure('merge = "squash"')
    run.finish()
    assert world.hub.merges == []
    assert "The settings have changed" in world.replies(pull)[-1]


def test_a_merge_queue_ignores_a_result_under_old_settings(make_world):
    world = make_world('threshold = "10%"')
    pull = measured(world, SLOWER)
    world.configure("")
    commit = world.hub.enqueue(pull)
    world.drain()
    assert world.hub.status(commit).state == "failure"


@pytest.mark.parametrize("command", ["@bot merge", '@bot merge -f "worth it"'])
def test_settings_that_the_bot_merges_reach_the_others_with_no_event(make_world, command):
    world = make_world(f'merge = "squash"\n{NARROW}')
    world.extra_rights = {"contents": "write"}
    pull = world.open(SLOWER)
    merged = world.open({"pyproject.toml": f"[tool.drcompile]\n{WIDE}"})
    world.say(merged, command)
    assert (len(world.hub.merges), world.state(pull)) == (1, "pending")
    world.expect_replies(merged, "It is merged.")


def test_a_new_mention_reaches_the_commands_that_are_printed(world):
    red, waiting = measured(world, SLOWER), world.open(HARMLESS)
    world.change_settings('mention = "/perf"')
    assert "can comment `/perf benchmark -f" in world.report(red)
    assert '"/perf benchmark"' in world.status(waiting)[1]


def test_an_event_on_one_pull_request_does_not_vouch_for_another_with_its_commit(make_world):
    world = make_world('skip-branches = ["*"]')
    world.hub.branches["scratch"] = world.hub.branches["main"]
    pull = world.open(SLOWER)
    other = world.open(head=pull.head, base="scratch")
    world.configure('skip-branches = ["scratch"]')
    world.poke(other)
    assert world.state(pull) == "pending"


def test_greens_beyond_a_sweeps_visits_are_held_until_later_events_restore_them(
    make_world, monkeypatch
):
    monkeypatch.setattr(open_pull_requests, "_VISITS", {"thorough": 1, "quick": 1})
    world = make_world(NARROW)
    pulls = [world.open(files) for files in (HARMLESS, SLOWER, HARMLESS)]
    world.change_settings(WIDE)
    assert [world.state(pull) for pull in pulls] == ["pending", "pending", "success"]
    for _ in range(2):
        world.poke(pulls[2])
    assert [world.state(pull) for pull in pulls] == ["success", "pending", "success"]


def test_a_sweep_that_finds_all_in_order_reads_no_pull_request(world):
    world.say(measured(world, SLOWER), FORCE)
    measured(world, HARMLESS)
    before = len(world.server.requests)
    world.refresh()
    assert not [each for each in world.server.requests[before:] if "/pulls" in each]


@pytest.mark.parametrize(("mode", "state"), [("report", "success"), ("block", "pending")])
def test_installing_leaves_a_reserve_of_requests_and_goes_on_later(make_world, mode, state):
    world = make_world(files={"pyproject.toml": None})
    hub = world.hub
    pulls = [hub.open({"src/a": 101 + n}) for n in range(6 if mode == "block" else 20)]
    hub.deliveries.clear()
    hub.budget = 285 if mode == "block" else 270
    world.change_settings(f'mode = "{mode}"')
    assert 250 <= hub.budget < 265
    assert 0 < sum(bool(world.status(pull)) for pull in pulls) < len(pulls)
    hub.budget = 1000
    world.poke(pulls[-1])
    assert {world.state(pull) for pull in pulls} == {state}


def test_with_few_requests_to_spare_they_go_to_the_greens_in_doubt(make_world):
    world = make_world(NARROW)
    pulls = [world.open({"src/a": 106 + n}) for n in range(4)]
    world.hub.budget = 262
    world.change_settings(WIDE)
    assert {world.state(pull) for pull in pulls} == {"pending"}
    assert world.hub.budget >= 250
