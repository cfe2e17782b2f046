"""A run that nobody needs is cancelled, and leaves its commit as if it had never started."""

import pytest

from tests.released.stored import FOLDER as RELEASED

SLOWER, FASTER = {"src/a": 106}, {"src/a": 99.5}
WAITING = ("pending", 'Comment "@bot benchmark" to measure this commit')


def under_way(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    return pull, world.start()


@pytest.mark.parametrize("reports", ["first", "last", "never"])
def test_a_push_cancels_the_run_and_going_back_measures_afresh(make_world, reports):
    world = make_world("auto = true")
    pull = world.hub.open(SLOWER)
    old, first = world.start(), pull.head
    world.hub.push(pull, FASTER)
    new = world.start()
    assert (old.record.cancelled, new.record.cancelled) == (True, False)
    for run in {"first": (old, new), "last": (new, old), "never": (new,)}[reports]:
        run.finish()
    left = world.hub.status(first)
    assert (world.state(pull), (left.state, left.description)) == ("success", WAITING)
    assert "Could not measure" not in world.report(pull)
    world.hub.set_head(pull, first)
    assert (len(world.drain()), world.state(pull)) == (1, "failure")


@pytest.mark.parametrize("amended", [False, True])
def test_closing_cancels_the_run_and_reopening_does_not_wait_for_it(world, amended):
    pull, run = under_way(world)
    if amended:
        world.hub.amend(pull)
        world.drain()
    world.hub.close(pull)
    world.drain()
    assert (run.record.cancelled, world.status(pull)) == (True, WAITING)
    world.hub.reopen(pull)
    world.drain()
    run.finish()
    assert world.status(pull) == WAITING
    assert "Not measured yet" in world.report(pull)


def test_a_commit_that_waited_for_a_cancelled_run_stops_waiting(world):
    pull, run = under_way(world)
    waited = world.hub.amend(pull)
    world.drain()
    world.push(pull, FASTER)
    world.hub.set_head(pull, waited)
    world.drain()
    assert (run.record.cancelled, world.status(pull)) == (True, WAITING)


def test_a_run_that_died_is_an_error_on_both_commits_and_is_not_cancelled(world):
    pull, run = under_way(world)
    world.hub.amend(pull)
    world.drain()
    run.end()
    world.poke(pull)
    assert (world.hub.status(run.plan.head).state, world.state(pull)) == ("error", "error")
    assert not any("/cancel" in request for request in world.server.requests)


def test_comments_labels_sweeps_and_other_pull_requests_cancel_nothing(world):
    pull, run = under_way(world)
    world.poke(pull)
    world.say(pull, "@bot benchmark -k b")
    world.say(pull, "@bot benchmark", by="read")
    world.expect_replies(pull, "No regression", "needs write access")
    for change in (world.hub.label, world.hub.unlabel):
        change(pull, "benchmark")
        world.drain()
    world.hub.close(world.open(FASTER, author="stranger", fork=True, branch=pull.branch))
    world.drain()
    world.refresh()
    assert not run.record.cancelled


@pytest.mark.parametrize("leaves", ["push", "close"])
def test_a_run_goes_on_for_another_pull_request_with_its_commit(world, leaves):
    pull, run = under_way(world)
    twin = world.open(head=pull.head)
    world.hub.push(pull, FASTER) if leaves == "push" else world.hub.close(pull)
    world.drain()
    run.finish()
    assert world.state(twin) == "failure"


def test_a_sweep_that_sees_the_push_first_leaves_the_run_for_its_event_to_cancel(world):
    pull, run = under_way(world)
    world.hub.push(pull, FASTER)
    world.refresh()
    world.drain()
    assert run.record.cancelled


def test_a_cancelled_plan_job_is_not_repeated_for_the_newer_commit(world):
    pull, run = under_way(world)
    world.push(pull, FASTER)
    run.plan = None
    run.report_job()
    assert world.status(pull) == WAITING


@pytest.mark.parametrize("fault", ["502", "502 after", "ended"])
def test_trouble_with_cancelling_costs_nothing(world, fault, capsys):
    pull, run = under_way(world)
    world.server.on("/cancel", run.end if fault == "ended" else fault)
    world.push(pull, FASTER)
    assert (run.record.cancelled, world.status(pull)) == (fault != "ended", WAITING)
    assert "::warning" not in capsys.readouterr().out


@pytest.mark.parametrize("fault", ["502", "502 after"])
@pytest.mark.parametrize("skip", range(4))
def test_a_failed_write_does_not_lose_the_cancellation(world, fault, skip):
    pull, run = under_way(world)
    world.server.on("^POST /statuses", fault, skip=skip)
    world.push(pull, FASTER)
    assert (run.record.cancelled, world.status(pull)) == (True, WAITING)


def test_a_run_that_github_cannot_cancel_does_not_stop_the_next(make_world, capsys):
    world = make_world("auto = true")
    pull = world.hub.open(SLOWER)
    run = world.start()
    world.server.on("/cancel", "502", times=100)
    world.push(pull, FASTER)
    assert (run.record.cancelled, world.state(pull)) == (False, "success")
    assert f"Could not cancel run {run.record.id}" in capsys.readouterr().out


def test_under_the_released_workflows_the_run_goes_on_and_its_result_counts(world, capsys):
    world.workflows = RELEASED / "workflows"
    pull, run = under_way(world)
    world.push(pull, FASTER)
    assert "`drcompile init --update`" in capsys.readouterr().out
    run.finish()
    assert (world.hub.status(run.plan.head).state, world.status(pull)) == ("failure", WAITING)
