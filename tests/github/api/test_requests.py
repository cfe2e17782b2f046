"""What a push costs: every request to the API, REST or GraphQL, by all of its jobs.

docs/internals/gate.md lists these figures.
"""

import pytest

from tests.support.fake_github import ghstack
from tests.support.fake_github.ci import PASS

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}


def cost(world, action):
    """The requests in all, the REST ones among them, and the writes among those."""
    before = len(world.server.requests)
    action()
    world.drain()
    made = world.server.requests[before:]
    rest = [each for each in made if "graphql" not in each]
    return len(made), len(rest), sum(not each.startswith("GET") for each in rest)


@pytest.mark.parametrize(
    ("settings", "state", "without_comment", "with_comment"),
    [
        ("", "pending", (8, 5, 2), (9, 6, 3)),
        ('paths = ["src/**"]', "success", (9, 6, 2), (10, 7, 3)),
    ],
)
def test_an_unmeasured_push(make_world, settings, state, without_comment, with_comment):
    world = make_world(settings)
    pull = world.open(HARMLESS)
    assert cost(world, lambda: world.hub.push(pull, {"notes.txt": 1})) == without_comment
    world.say(pull, "@bot benchmark")
    assert cost(world, lambda: world.hub.push(pull, {"notes.txt": 2})) == with_comment
    assert world.state(pull) == state


def test_a_push_that_is_measured_automatically_or_reuses_a_verdict(make_world):
    world = make_world("auto = true")
    pull = world.open(HARMLESS)
    assert cost(world, lambda: world.hub.push(pull, SLOWER)) == (20, 14, 7)
    assert cost(world, lambda: world.hub.amend(pull)) == (11, 8, 4)
    assert world.state(pull) == "failure"


def test_a_command_and_a_forks_push_under_the_label(world):
    pull = world.open(HARMLESS, author="stranger", fork=True)
    assert cost(world, lambda: world.hub.comment(pull, "@bot benchmark")) == (23, 16, 7)
    world.hub.label(pull, "benchmark")
    world.drain()
    assert cost(world, lambda: world.hub.push(pull, SLOWER)) == (24, 18, 7)
    assert world.state(pull) == "failure"


def test_a_measured_push_that_cancels_a_run(make_world):
    world = make_world("auto = true")
    pull = world.hub.open(HARMLESS)
    run = world.start()
    assert cost(world, lambda: world.hub.push(pull, SLOWER)) == (25, 19, 10)
    assert run.record.cancelled
    assert cost(world, run.finish) == (10, 7, 1)


def test_other_checks_add_one_query_to_each_job(merge_bot):
    world, hub = merge_bot, merge_bot.hub
    pull = world.open(HARMLESS)
    assert cost(world, lambda: hub.push(pull, SLOWER)) == (22, 14, 7)
    assert cost(world, lambda: hub.ci(pull, {"test": PASS})) == (8, 4, 1)
    world.configure("other-checks = true")
    assert cost(world, lambda: hub.push(pull, {"notes.txt": 1})) == (10, 6, 3)


def test_a_stack_adds_no_rest_request_to_a_push(world):
    *_, top = ghstack.submit(world.hub, *({"notes.txt": n} for n in range(5)))
    world.drain()
    assert cost(world, lambda: world.hub.push(top, HARMLESS)) == (13, 6, 3)


def test_settings_that_graphql_alters_are_read_through_rest(make_world):
    world = make_world('auto = true\nthreshold = "10%"')
    world.hub.alter_text = lambda text: text.partition("threshold")[0]
    assert world.state(world.open(SLOWER)) == "success"


def test_a_person_with_the_bots_name_is_not_the_bot(world):
    pull = world.open(SLOWER)
    pasted = world.hub.comment(pull, "<!-- drcompile report -->", by="github-actions")
    world.say(pull, "@bot benchmark")
    assert pasted.body == "<!-- drcompile report -->"
    assert "1 Regression" in world.report(pull)


def test_forks_with_one_branch_name_do_not_hide_each_other(make_world):
    world = make_world('skip-branches = ["main"]')
    first, *_ = (world.open({"n": n}, author=n, fork=True, branch="patch-1") for n in "abc")
    world.server.page_size = 1
    world.hub.budget = 200  # Too little for a sweep, so the event itself must do it.
    world.push(first, SLOWER)
    assert world.state(first) == "success"
