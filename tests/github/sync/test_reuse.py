"""A push with the same trees on both sides takes over the run, and no other push does."""

import pytest

from drcompile.gate.state import comment_data

SLOWER, HARMLESS = {"src/a": 106}, {"notes.txt": "words"}
AUTO, FORCE = "auto = true", '@bot benchmark -f "worth it"'


def amend(world, pull):
    world.hub.amend(pull)
    return world.drain()


def ask(world, pull):
    """Start a run, and leave it under way."""
    world.hub.comment(pull, f"@bot benchmark {pull.head}")
    return world.start()


@pytest.mark.parametrize(
    ("files", "state", "headline"),
    [(SLOWER, "failure", "1 Regression"), (HARMLESS, "success", "✅")],
)
def test_a_verdict_is_reused_with_its_report(make_world, files, state, headline):
    world = make_world(AUTO)
    pull = world.open(files)
    first, status = pull.head, world.status(pull)
    assert amend(world, pull) == world.push(pull, {}) == []
    assert (world.state(pull), world.status(pull)) == (state, status)
    report = world.report(pull)
    assert headline in report
    assert f"`{pull.head[:7]}` reuses the run of `{first[:7]}`" in report
    assert "no longer counts" not in report


@pytest.mark.parametrize("during", [0, 4, 9])
def test_a_fork_that_force_pushes_one_tree_nine_times_is_measured_once(world, during):
    pull = world.open(SLOWER, author="stranger", fork=True)
    world.hub.label(pull, "benchmark")
    run = world.start()
    for _ in range(during):
        assert amend(world, pull) == []
        assert world.status(pull) == ("pending", "Measuring this commit and its merge base")
    assert not run.record.cancelled
    run.finish()
    for _ in range(9 - during):
        assert amend(world, pull) == []
    assert world.status(pull) == ("failure", "1 regression: +6.0% in a")
    assert "NEW REGRESSION" in world.report(pull)
    assert "no longer counts" not in world.report(pull)


def test_a_revert_to_an_earlier_tree_and_a_rebase_that_changes_no_file_reuse_it(make_world):
    world = make_world(AUTO)
    pull = world.open(SLOWER)
    assert world.push(pull, {"src/a": 100.5})
    assert (world.push(pull, SLOWER), world.state(pull)) == ([], "failure")
    world.hub.land({})
    world.hub.rebase(pull)
    assert (world.drain(), world.state(pull)) == ([], "failure")


@pytest.mark.parametrize("differs", ["merge base", "base branch", "settings"])
def test_the_same_head_tree_is_not_enough(world, differs):
    hub, pull = world.hub, world.open({"src/a": 100.5})
    world.say(pull, "@bot benchmark")
    if differs == "merge base":
        hub.set_head(pull, hub.origin.amend(pull.head, hub.land({"src/a": 90})))
    elif differs == "base branch":
        hub.branches["release"] = hub.branches["main"]
        hub.retarget(pull, "release")
    else:
        world.configure('threshold = "0.3%"')
    amend(world, pull)
    assert world.state(pull) == "pending"


@pytest.mark.parametrize("ending", ["error", "vanished", "selection"])
def test_only_a_full_run_with_a_result_is_reused(world, ending):
    pull = world.open(SLOWER)
    if ending == "selection":
        world.say(pull, "@bot benchmark -k b")
        world.expect_replies(pull, "No regression")
    else:
        run = ask(world, pull)
        run.report_job() if ending == "error" else run.end()
    world.configure(AUTO)
    assert len(amend(world, pull)) == 1
    assert world.state(pull) == "failure"


@pytest.mark.parametrize("ending", ["error", "vanished"])
def test_a_commit_that_waits_for_a_run_gets_its_error_and_then_its_rerun(world, ending):
    pull = world.open(SLOWER)
    run = ask(world, pull)
    amend(world, pull)
    if ending == "error":
        run.report_job()
    else:
        run.end()
        world.refresh()
    assert world.state(pull) == "error"
    run.again().finish()
    assert world.state(pull) == "failure"


def test_the_command_measures_again_once_and_later_pushes_reuse_that(make_world):
    world = make_world(AUTO)
    pull = world.open({"src/a": 100.5})
    amend(world, pull)
    run = ask(world, pull)
    assert world.state(pull) == "pending"
    run.finish({"a": 106})
    assert world.say(pull, "@bot benchmark") == []
    world.expect_replies(pull, "that verdict stands")
    assert (amend(world, pull), world.state(pull)) == ([], "failure")


def test_a_comment_that_names_a_green_commit_with_other_trees_is_not_believed(world):
    pull = world.open(HARMLESS)
    world.say(pull, "@bot benchmark")
    green = pull.head
    world.push(pull, SLOWER)
    world.say(pull, "@bot benchmark")
    comment = next(each for each in pull.comments if each.by == world.bot)
    metadata = comment_data.read(comment.body).metadata
    assert len(metadata.measured) == 2
    forged = metadata.model_copy(update={"measured": dict.fromkeys(metadata.measured, green)})
    comment.body = comment_data.report_marker(forged)
    amend(world, pull)
    assert world.state(pull) == "pending"


def test_a_result_that_somebody_else_logged_is_not_reused(world):
    pull = world.open(HARMLESS)
    world.say(pull, "@bot benchmark")
    for status in world.hub.statuses[pull.head]:
        status.by = "write"
    amend(world, pull)
    assert world.state(pull) == "pending"


def test_an_override_carries_over_to_a_reused_verdict_until_it_is_undone(world):
    pull = world.open(SLOWER)
    world.say(pull, "@bot benchmark")
    world.say(pull, FORCE)
    assert amend(world, pull) == []
    assert world.status(pull) == ("success", "Overridden by write: worth it")
    world.hub.push(pull, {"src/a": 106.5})
    run = world.start()
    amend(world, pull)
    run.finish()
    assert world.status(pull) == ("success", "Overridden by write: worth it")
    world.hub.unlabel(pull, "benchmark -f")
    assert (amend(world, pull), world.state(pull)) == ([], "failure")


def test_an_override_without_a_result_is_not_reused(world):
    pull = world.open(SLOWER)
    world.say(pull, FORCE)
    amend(world, pull)
    assert world.state(pull) == "pending"
    world.expect_replies(pull, "covered only")


@pytest.mark.parametrize("joins", ["before the push", "after the push"])
def test_another_pull_request_that_waits_keeps_the_run_and_gets_its_verdict(world, joins):
    pull = world.open(SLOWER)
    run = ask(world, pull)
    if joins == "before the push":
        twin = world.open(head=pull.head)
        amend(world, twin)
    else:
        amend(world, pull)
        twin = world.open(head=pull.head)
    world.push(pull, HARMLESS)
    run.finish()
    assert (world.state(twin), world.state(pull)) == ("failure", "pending")
