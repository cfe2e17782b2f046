"""How the comment sorts a pull request's other checks."""

import re

import pytest

from tests.support.fake_github.ci import CANCELLED, PASS, PENDING, SKIPPED, Outcome, failing
from tests.support.markdown import rendered

HARMLESS, SLOWER = {"notes.txt": "words"}, {"src/a": 106}
SUM = failing("test_sum")


@pytest.fixture
def world(merge_bot):
    return merge_bot


def headline(world, pull):
    world.drain()
    return re.search("^## (.*)", world.report(pull), re.MULTILINE)[1]


def kind_and_evidence(world, pull):
    world.drain()
    section = world.report(pull).partition("### Other checks")[2]
    kind = re.search(r"NEW FAILURE|BROKEN TRUNK|FLAKY|UNSTABLE", section)[0]
    return kind, re.sub(" at `.*?`", "", re.search(r"\): \[?([A-Z][^].]+)", section)[1])


def on_trunk(hub, *outcomes):
    """Land a commit for each, oldest first, on which the job ends like that."""
    for outcome in outcomes:
        subject = "Revert it" if outcome == "revert" else "Change"
        suite = hub.ci(hub.land({"n": hub.now}, subject=subject), {})
        for each in outcome if isinstance(outcome, list) else [outcome]:
            hub.finish(suite, {"test": PASS if each == "revert" else each})


@pytest.mark.parametrize(
    ("trunk", "own", "kind", "evidence"),
    [
        ([PASS], SUM, "NEW FAILURE", "Passes on trunk"),
        ([], SUM, "NEW FAILURE", "Has no result on trunk"),
        ([SUM], SUM, "BROKEN TRUNK", "Fails alike on trunk"),
        ([failing("test_sum", "test_max")], SUM, "BROKEN TRUNK", "Fails alike on trunk"),
        ([SUM], failing("test_sum", "test_max"), "NEW FAILURE", "but with other errors"),
        ([Outcome("failure")], Outcome("failure"), "NEW FAILURE", "no log shows"),
        ([CANCELLED], CANCELLED, "NEW FAILURE", "Has no result on trunk"),
        ([[SUM, PASS], PASS], SUM, "FLAKY", "Failed alike on trunk, and then passed"),
        ([SUM, PASS, SUM, PASS], SUM, "FLAKY", "Failed alike on trunk, and then passed"),
        ([SUM, SUM, PASS], SUM, "NEW FAILURE", "Passes on trunk"),
        ([SUM, "revert", SUM, "revert"], SUM, "NEW FAILURE", "Passes on trunk"),
        ([SUM, PASS, SUM, PASS], failing("test_max"), "NEW FAILURE", "Passes on trunk"),
    ],
)
def test_a_failure_is_sorted_by_what_trunk_shows(world, trunk, own, kind, evidence):
    on_trunk(world.hub, *trunk)
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test": own})
    found = kind_and_evidence(world, pull)
    assert (found[0], evidence in found[1]) == (kind, True), found
    assert world.state(pull) == "success"


def test_a_failure_that_trunk_gained_after_the_merge_base_is_broken_trunk(world):
    on_trunk(world.hub, PASS)
    pull = world.hub.open(HARMLESS)
    on_trunk(world.hub, SUM)
    world.hub.ci(pull, {"test": SUM})
    assert kind_and_evidence(world, pull)[0] == "BROKEN TRUNK"


def test_a_parents_failure_does_not_count_as_trunks(world):
    on_trunk(world.hub, PASS)
    parent = world.hub.open(HARMLESS)
    child = world.hub.open({"more.txt": 1}, base=parent.branch)
    world.hub.ci(parent, {"test": SUM}, event="push")
    world.hub.ci(child, {"test": SUM})
    assert kind_and_evidence(world, child) == ("NEW FAILURE", "Passes on trunk")


def test_the_headline_follows_a_workflow_to_its_end_with_one_job_for_each_run(world):
    pull = world.hub.open(SLOWER)
    tests = world.hub.ci(pull, {"a": PENDING, "b": PENDING, "c": PENDING})
    assert headline(world, pull) == "❌ 1 Regression, 3 Pending"
    world.hub.finish(tests, {"a": PASS, "b": SUM})
    assert world.hub.deliveries == []
    world.hub.finish(tests, {"c": SKIPPED})
    assert headline(world, pull) == "❌ 1 Regression, 1 New Failure"
    assert "FAILED tests/test_it.py::test_sum" in world.report(pull)
    world.hub.finish(tests, {"b": PENDING})
    world.poke(pull)
    assert headline(world, pull) == "❌ 1 Regression, 1 Pending"
    world.hub.finish(tests, {"b": PASS})
    assert kind_and_evidence(world, pull) == ("FLAKY", "Passed on a retry")


def test_only_a_finished_check_of_a_pull_request_starts_a_job(world):
    pull = world.open(HARMLESS)
    before = len(world.server.requests)
    world.hub.ci(world.hub.branches["main"], {"test": PASS})
    world.hub.report(pull, "coverage", "pending")
    world.hub.deliveries.append(("status", pull.head, "drcompile/runs", "success"))
    world.drain()
    assert len(world.server.requests) == before
    world.hub.report(pull, "coverage", "failure")
    assert headline(world, pull) == "❌ 1 New Failure"
    world.hub.report(pull, "coverage", "success")
    world.hub.ci(pull, {"scan": PASS}, workflow=None)
    assert headline(world, pull) == "✅ You can merge normally!"


def test_a_later_run_replaces_a_cancelled_one_and_a_skipped_run_replaces_nothing(world):
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test (${{ matrix.os }})": CANCELLED})
    world.hub.ci(pull, {"test (mac)": SUM})
    world.hub.ci(pull, {"test (mac)": SKIPPED})
    world.hub.ci(pull, {"test (mac)": PASS}, event="push")
    assert headline(world, pull) == "❌ 1 New Failure"


def test_a_passing_job_of_the_same_name_is_no_retry(world):
    pull = world.hub.open(HARMLESS)
    suite = world.hub.ci(pull, {"one": PENDING, "two": PENDING})
    world.hub.finish(suite, {"one": SUM, "two": PASS})
    for job in suite.jobs:
        job.name = "test"
    assert kind_and_evidence(world, pull)[0] == "NEW FAILURE"


@pytest.mark.parametrize(
    ("workflow", "conclusion", "shown"),
    [
        ("CI", None, "⏳ No failures so far (1 Pending)"),
        ("CI", "action_required", "⏳ No failures so far (1 Pending)"),
        ("CI", "startup_failure", "❌ 1 New Failure"),
        (None, None, "✅ You can merge normally!"),
        ("Dr. Compile wake-up", None, "✅ You can merge normally!"),
    ],
)
def test_a_workflow_without_a_job_counts(world, workflow, conclusion, shown):
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {}, workflow).forced_conclusion = conclusion
    assert headline(world, pull) == shown


@pytest.mark.parametrize(
    ("title", "by", "kind"),
    [
        ("UNSTABLE CI / test (mac)", "write", "UNSTABLE"),
        ("unstable  test", "maintain", "UNSTABLE"),
        ("UNSTABLE test (linux)", "write", "NEW FAILURE"),
        ("UNSTABLE test", "read", "NEW FAILURE"),
    ],
)
def test_a_writers_issue_quarantines_a_job(world, title, by, kind):
    world.hub.open_issue(title, "", by, labels=["unstable"])
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test (mac)": SUM})
    assert kind_and_evidence(world, pull)[0] == kind


def test_names_and_logs_stay_text(world):
    hostile = "` <img src=x> @all [x](http://evil) <!-- /results --> </details>"
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {hostile: Outcome("failure", f"FAILED {hostile}\x1b[31m")})
    world.hub.set_status(pull.head, "scan", "error", "", "https://a.example/)<img>", "service[bot]")
    world.drain()
    world.poke(pull)
    html = re.sub("<code>.*?</code>", "", rendered(world.report(pull)))
    assert not re.search("<img|@all|evil", html)
    assert world.report(pull).count("### Other checks") == 1


def test_hundreds_of_checks_are_all_read_and_the_comment_still_fits(world):
    pull = world.hub.open(SLOWER)
    world.server.page_size = 2
    for number in range(3):
        world.hub.ci(pull, {"test": PASS}, f"Workflow {number}")
    world.hub.ci(pull, {f"{n} {'long ' * 20}": failing(f"test_{n}" * 30) for n in range(5)})
    assert headline(world, pull) == "❌ 1 Regression, 5 New Failures"
    world.server.page_size = 100
    world.hub.ci(
        pull, {f"{n} {'long ' * 20}": failing(f"test_{n}" * 30) for n in range(250)}, "Lint"
    )
    assert headline(world, pull) == "❌ 1 Regression, 255 New Failures"
    assert "**NEW REGRESSION**" in world.report(pull)
    assert sum("/logs" in request for request in world.server.requests) <= 45


def test_each_log_is_read_once(world):
    on_trunk(world.hub, SUM)
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test": SUM})
    world.drain()
    world.poke(pull)
    assert sum("/logs" in request for request in world.server.requests) == 2


@pytest.mark.parametrize("unreadable", ["HeadChecks", "/logs", "TrunkChecks"])
def test_what_cannot_be_read_costs_no_status_and_excuses_nothing(world, unreadable):
    on_trunk(world.hub, SUM)
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test": SUM})
    world.server.on(unreadable, "502", times=1000)
    assert not re.search("merge normally|Unrelated", headline(world, pull))
    assert world.state(pull) == "success"


def test_without_the_right_to_look_the_comment_says_what_to_grant(world):
    world.extra_rights = {"checks": "none"}
    pull = world.hub.open(HARMLESS)
    assert headline(world, pull) == "✅ No benchmark regressed"
    assert "`checks: read`" in world.report(pull)


def test_without_the_setting_no_check_is_read_or_vouched_for(make_world):
    world = make_world("auto = true")
    pull = world.hub.open(HARMLESS)
    world.hub.ci(pull, {"test": SUM})
    assert headline(world, pull) == "✅ No benchmark regressed"
    assert "Other checks" not in world.report(pull)


def test_an_override_does_not_hide_a_new_failure(world):
    pull = world.open(SLOWER)
    world.say(pull, '@bot benchmark -f "worth it"')
    world.hub.ci(pull, {"test": SUM})
    assert headline(world, pull) == "❌ 1 Regression, 1 New Failure"
    assert world.state(pull) == "success"
