"""Under a failing API: no duplicate, and no lost verdict."""

import re

import pytest
import requests

from drcompile.errors import UserError
from drcompile.github.api.client import TRIES
from tests.support.fake_github.actions import WorkflowRun

SLOWER = {"src/a": 106}


@pytest.mark.parametrize("faults", [["502 after"], ["502", "fine"]])
def test_a_fault_at_every_write_changes_nothing(make_world, faults):
    def story(faults):
        world = make_world()
        pull = world.open(SLOWER)
        for fault in faults * 50:
            world.server.on("^(PATCH|DELETE|POST /(?!api|.*reactions))", fault)
        world.say(pull, "@bot benchmark")
        world.say(pull, '@bot benchmark -f "worth it"')
        world.push(pull, {"src/a": 120})
        assert "NEW REGRESSION" in world.report(pull)
        log = [(each.state, each.description) for each in world.hub.statuses[pull.head]]
        return (log, pull.labels, world.replies(pull)), len(world.sleeps)

    (shaken, retries), (calm, _) = story(faults), story([])
    assert retries > 15
    assert shaken == calm


def test_a_reaction_that_fails_does_not_cost_the_command(world):
    world.server.on("reactions", "502", times=TRIES)
    assert world.say(world.open(SLOWER), "@bot benchmark")


def time_out_once(monkeypatch, path):
    """The request takes effect, and the client gives up on the answer. No clock is involved."""
    send = requests.Session.send

    def sending(session, request, **options):
        response = send(session, request, **options)
        if request.method == "POST" and request.url.endswith(path):
            monkeypatch.setattr(requests.Session, "send", send)
            raise requests.ReadTimeout
        return response

    monkeypatch.setattr(requests.Session, "send", sending)


@pytest.mark.parametrize("fault", ["dropped after", "timeout"])
def test_a_comment_whose_answer_never_comes_is_posted_once(world, monkeypatch, fault):
    pull = world.open(SLOWER)
    if fault == "timeout":
        time_out_once(monkeypatch, "/issues/1/comments")
    else:
        world.server.on("POST /issues/1/comments", fault)
    world.say(pull, "@bot benchmark")
    assert world.server.requests.count("POST /issues/1/comments") == len(world.sleeps) == 1
    assert "1 Regression" in world.report(pull)


@pytest.mark.parametrize("request_", ["OnePull", "POST /statuses", "viewer"])
@pytest.mark.parametrize(
    ("fault", "seconds"), [("429", 7), ("secondary limit", 60), ("hourly limit", 1801)]
)
def test_a_rate_limit_is_waited_out_as_github_asks(world, request_, fault, seconds):
    world.server.on(request_, fault)
    pull = world.open(SLOWER)
    assert world.sleeps == [seconds]
    assert world.state(pull) == "pending"


def test_paging_hides_neither_the_comment_nor_the_log(world):
    world.server.page_size = 2
    pull = world.open(SLOWER)
    for number in range(3):
        world.hub.record(pull, "subscribed", "read")
        world.hub.comment(pull, f"Remark {number}")
    world.say(pull, "@bot benchmark")
    world.say(pull, '@bot benchmark -f "worth it"')
    world.hub.unlabel(pull, "benchmark -f")
    world.drain()
    assert world.state(pull) == "failure"
    assert "1 Regression" in world.report(pull)


def test_two_jobs_that_both_post_keep_one_comment(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    world.hub.wake(pull)
    world.server.on("POST /issues/1/comments", lambda: world.start().end())
    world.drain()
    assert world.server.requests.count("POST /issues/1/comments") == 2
    assert "1 Regression" in world.report(pull)


def test_a_locked_conversation_costs_the_comment_and_not_the_verdict(world, capsys):
    pull = world.open(SLOWER)
    pull.locked = True
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"
    said = capsys.readouterr().out
    assert "::warning::Could not write to #1" in said
    assert ("issue is locked" in said, "permissions" in said) == (True, False)


def test_a_rerun_posts_the_report_that_an_outage_prevented(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    run = world.start()
    world.server.on("PATCH", "502", times=TRIES)
    with pytest.raises(UserError, match=r"GitHub keeps failing \(HTTP 502\). Re-run this job"):
        run.finish()
    assert world.state(pull) == "failure"
    assert (run.out / "report.json").exists()
    assert world.sleeps[-1] >= 60
    run.again().report_job()
    assert "NEW REGRESSION" in world.report(pull)


def test_a_plan_job_that_dies_is_ended_by_the_report_job(world):
    pull = world.open(SLOWER)
    world.hub.comment(pull, "@bot benchmark")
    world.server.on("POST /issues/1/comments", "502", times=TRIES)
    run = WorkflowRun(world, world.hub.deliveries.pop())
    with pytest.raises(UserError):
        run.plan_job()
    run.report_job()
    assert world.state(pull) == "error"
    run.again().plan_job().finish()
    assert world.state(pull) == "failure"


def test_trouble_with_other_pull_requests_does_not_stop_a_run(world):
    pull = world.open(SLOWER)
    world.server.on("OpenPulls", "502", times=TRIES)
    world.say(pull, "@bot benchmark")
    assert world.state(pull) == "failure"


def test_a_missing_permission_is_named_and_not_retried(world):
    world.extra_rights = {"statuses": "read"}
    with pytest.raises(UserError, match=r"403: Resource not accessible.*`permissions`"):
        world.open(SLOWER)
    assert world.sleeps == []


def fill(world, pull, context):
    for _ in range(1000):
        world.hub.set_status(pull.head, context, "pending", "", "", "write")


def test_the_reason_for_a_422_is_quoted(world):
    fill(world, world.hub.open(SLOWER), "drcompile")
    with pytest.raises(UserError, match="422: Validation Failed: This SHA and context has reached"):
        world.drain()


def test_a_commit_that_takes_no_more_statuses_does_not_stop_a_sweep(world, capsys):
    pull, full = world.hub.open(SLOWER), world.hub.open({"src/a": 107})
    fill(world, full, "drcompile")
    world.refresh()
    assert world.state(pull) == "pending"
    assert "::warning::The status of #2 was left as it is" in capsys.readouterr().out


@pytest.mark.parametrize("alter", [lambda url: url.partition("#")[0], lambda url: url[:-3]])
def test_an_altered_status_link_is_an_error_that_the_off_switch_bypasses(world, alter):
    world.hub.alter_link = alter
    pull = world.hub.open(SLOWER)
    with pytest.raises(UserError, match=r"GitHub stored the link.*DRCOMPILE_MODE to off"):
        world.drain()
    assert (len(world.hub.statuses[pull.head]), world.status(pull)) == (1, None)
    world.variable = "off"
    world.refresh()
    assert world.state(pull) == "success"


def test_reads_that_lag_behind_writes_repeat_nothing(make_world):
    def story(lag):
        world = make_world()
        world.hub.lag = lag
        pull = world.open(SLOWER)
        assert world.say(pull, "@bot benchmark")
        world.say(pull, '@bot benchmark -f "worth it"')
        assert world.push(pull, {"src/a": 120})
        assert bool(world.sleeps) == bool(lag)
        writes = [each for each in world.server.requests if not re.match("GET|POST /api", each)]
        return world.status(pull), pull.labels, world.replies(pull), writes

    assert story(2) == story(0)


def test_a_status_that_is_never_listed_is_a_clear_error(world):
    world.hub.lag = 99
    with pytest.raises(UserError, match=r"does not list a status that was just set.*Re-run"):
        world.open(SLOWER)


def test_a_diff_too_big_for_github_can_be_measured_or_overridden(make_world):
    world = make_world('paths = ["src/**"]')
    world.hub.refused_pages = (1,)
    pull = world.open({"notes.txt": "words"})
    assert world.state(pull) == "success"
    world.push(pull, {"src/b": 106})
    assert world.state(pull) == "pending"

    world.hub.refused_pages = (1, 2)
    world.push(pull, SLOWER)
    assert world.state(pull) == "error"
    world.say(pull, '@bot benchmark -f "too big to compare"')
    assert world.state(pull) == "success"
