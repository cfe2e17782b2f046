"""A sweep puts right the statuses that no event of their own reaches."""

import pytest

from drcompile.github.sync import open_pull_requests

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}
NARROW, WIDE = 'paths = ["src/b"]', 'paths = ["src/**"]'
FORCE, LABEL = '@bot benchmark -f "worth it"', "benchmark -f"


def lose_events(world):
    world.hub.deliveries.clear()
    world.refresh()


def test_a_sweep_notices_a_new_base_branch(make_world):
    world = make_world('skip-branches = ["scratch"]')
    world.hub.branches["scratch"] = world.hub.branches["main"]
    pull, states = world.open(SLOWER, base="scratch"), []
    for base in ("main", "scratch"):
        world.hub.retarget(pull, base)
        lose_events(world)
        states.append(world.state(pull))
    assert states == ["pending", "success"]


def green_thanks_to_its_first_commit(world):
    """Open a green pull request whose second commit undoes the gain of its first."""
    gain = world.hub.origin.commit(world.hub.branches["main"], {"src/a": 90})
    pull = world.open(head=world.hub.origin.commit(gain, {"src/a": 100, **HARMLESS}))
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "success"
    return pull, gain


def test_a_sweep_notices_a_new_merge_base(world):
    pull, gain = green_thanks_to_its_first_commit(world)
    world.hub.branches["main"] = gain
    lose_events(world)
    assert world.state(pull) == "pending"
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"


def test_an_unchanged_merge_base_costs_one_request_and_keeps_the_green(world):
    def requests_of_a_sweep():
        before = len(world.server.requests)
        lose_events(world)
        return len(world.server.requests) - before

    pull, _ = green_thanks_to_its_first_commit(world)
    world.hub.land({"src/b": 90})
    alone = requests_of_a_sweep()
    other = world.open(HARMLESS)
    world.say(other, "@bot benchmark")
    assert requests_of_a_sweep() == alone + 1
    assert {world.state(pull), world.state(other)} == {"success"}


def test_merge_bases_are_looked_up_with_half_the_rate_limit_at_most(world):
    for number in range(3):
        world.say(world.open({"notes.txt": str(number)}), "@bot benchmark")
    world.hub.budget, before = 500, len(world.server.requests)
    lose_events(world)
    assert not [each for each in world.server.requests[before:] if "compare" in str(each)]


def test_a_sweep_notices_changes_to_the_override_label(world):
    pull, states = world.open(SLOWER), []
    world.say(pull, "@bot benchmark")
    for change in (world.hub.label, world.hub.unlabel):
        change(pull, LABEL)
        lose_events(world)
        states.append(world.state(pull))
    assert states == ["success", "failure"]


def test_a_visit_to_one_pull_request_does_not_vouch_for_another_with_its_commit(
    make_world, monkeypatch
):
    monkeypatch.setitem(open_pull_requests._VISITS, "thorough", 1)
    world = make_world('skip-branches = ["*"]')
    world.hub.branches["scratch"] = world.hub.branches["main"]
    pull = world.open(SLOWER)
    world.open(head=pull.head, base="scratch")
    world.change_settings('skip-branches = ["scratch"]')
    assert world.state(pull) == "pending"


def test_a_quick_sweep_stops_at_a_first_page_with_nothing_stale(make_world, monkeypatch):
    monkeypatch.setattr(open_pull_requests, "_PAGE", 2)
    world = make_world(NARROW)
    pulls = [world.open({"src/a": 106 + n}) for n in range(3)]

    def queries():
        pages = []
        world.server.traps.clear()
        world.server.on("OpenPulls", lambda: pages.append(1), times=99)
        world.poke(pulls[-1])
        return len(pages)

    at_rest = queries()
    world.configure(WIDE)
    assert queries() == at_rest + 1
    assert {world.state(pull) for pull in pulls} == {"pending"}


def test_doubtful_greens_go_pending_even_with_only_the_reserve_left(make_world):
    world = make_world(NARROW)
    pulls = [world.open({"src/a": 106 + n}) for n in range(2)]
    world.hub.budget = 200
    world.change_settings(WIDE)
    assert {world.state(pull) for pull in pulls} == {"pending"}
    assert world.hub.budget >= 185


@pytest.mark.parametrize(
    ("change", "state"), [("none", "success"), ("pushed", "pending"), ("unannounced", "pending")]
)
def test_an_unvisited_green_without_data_goes_pending_under_new_settings(
    make_world, monkeypatch, change, state
):
    world = make_world(NARROW)
    if change != "pushed":
        world.open(HARMLESS)
    pull = world.hub.open(SLOWER)
    world.hub.deliveries.clear()
    said = "No run needed: none of the watched paths changed"
    world.hub.set_status(pull.head, "drcompile", "success", said, world.hub.url, world.bot)
    monkeypatch.setitem(open_pull_requests._VISITS, "thorough", 0)
    if change == "unannounced":
        world.configure(WIDE)
        world.refresh()
    else:
        world.change_settings(WIDE if change == "pushed" else f"{NARROW}\nauto = true")
    assert world.state(pull) == state
