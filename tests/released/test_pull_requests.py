"""Pull requests that were open when Dr. Compile was upgraded."""

import base64
import json
import zlib

import pytest

from drcompile.gate.policy import read_policy
from drcompile.gate.state import comment_data, log
from drcompile.models.job_plan import read_plan
from tests.released.stored import load
from tests.support.fake_github.actions import WorkflowRun

LABEL = "benchmark -f"
# Links hold these fields by position, so their names in the code are free to change.
RENAMED = {"subject": "base_key", "sizes": "rows_digest"}


def restored(released, name):
    world = released(name)
    for pull in world.hub.pulls.values():
        world.replies(pull)  # The release posted these, so they do not count as unread.
    return world


@pytest.fixture
def world(released):
    world = restored(released, "pulls")
    world.extra_rights = {"contents": "write"}
    return world


def named(world, branch):
    return next(pull for pull in world.hub.pulls.values() if pull.branch == branch)


def tag(status):
    return status.url.partition("#")[2].partition(",")[0]


def test_every_kind_of_log_entry_is_read_whole_and_keeps_its_tag_and_order():
    tags = set()
    for stored in load("log.json"):
        status = log.Status(**stored["status"])
        entry = log.from_status(status)
        fields = {RENAMED.get(name, name): value for name, value in stored["fields"].items()}
        assert entry.model_dump(include=set(fields)) == fields
        written = log.to_status(entry)
        assert written.context == status.context
        assert f"{written.url},".startswith(f"{status.url},")
        tags.add(tag(status))
    assert len(tags) == 7


def test_a_plan_is_written_with_the_keys_that_it_was_read_with():
    stored = load("pulls/github.json")["run"]["plan"]
    assert read_plan(stored).encode() == stored


def test_the_comments_hidden_data_is_read_whole():
    comments = [c["body"] for pull in load("pulls/github.json")["pulls"] for c in pull["comments"]]
    reports = [body for body in comments if comment_data.key_of(body) == comment_data.KEY]
    assert len(reports) == 7
    for body in reports:
        stored = json.loads(zlib.decompress(base64.b64decode(body.split()[3])))
        assert (
            comment_data.read(body).metadata.model_dump(mode="json", include=set(stored)) == stored
        )


@pytest.mark.parametrize(("table", "digest"), load("digests.json").items())
def test_settings_keep_their_digest_so_that_an_upgrade_voids_no_result(table, digest):
    assert read_policy(f"[tool.drcompile]\n{table}".encode(), "").digest == digest


def test_no_event_changes_how_any_of_them_stands(world):
    def standing():
        pulls = world.hub.pulls.values()
        return [(world.status(p), p.labels[:], p.auto_merge_by, world.replies(p)) for p in pulls]

    before = standing()
    assert {state for (state, _), *_ in before} == {"success", "failure", "pending", "error"}
    world.refresh()
    assert standing() == before
    for pull in world.hub.pulls.values():
        world.hub.wake(pull)
    assert world.drain() == []
    assert standing() == before


@pytest.mark.parametrize(
    ("branch", "shown"), [("green", "## ✅ No benchmark regressed\n"), ("red", "NEW REGRESSION")]
)
def test_a_verdict_stands_and_keeps_its_rows(world, branch, shown):
    pull = named(world, branch)
    rows = comment_data.read(world.report(pull)).rows
    assert world.say(pull, "@bot benchmark") == []
    assert "that verdict stands" in world.replies(pull)[-1]
    assert shown in world.report(pull)
    assert comment_data.read(world.report(pull)).rows == rows


def test_an_override_carries_to_later_pushes_at_the_sizes_first_accepted(world):
    pull = named(world, "overridden")
    assert world.push(pull, {"src/a": 107.9})
    assert world.status(pull) == ("success", "Overridden by write: the new pass, à 6%: worth it")
    assert "> the new pass, à 6%: worth it" in world.report(pull)
    world.push(pull, {"src/a": 108.2})
    assert (world.state(pull), pull.labels) == ("failure", [])
    world.expect_replies(pull, "goes beyond what write accepted")


def test_taking_the_label_off_ends_an_override(world):
    pull = named(world, "overridden")
    world.hub.unlabel(pull, LABEL)
    world.drain()
    assert world.status(pull) == ("failure", "1 regression: +6.5% in a")
    assert "\nIntended?" in world.report(pull)


def test_a_red_one_can_be_overridden_at_its_stored_sizes(world):
    pull = named(world, "red")
    world.say(pull, '@bot benchmark -f "worth it"')
    assert "\nIntended?" not in world.report(pull)
    assert world.push(pull, {"src/a": 107})
    assert (world.state(pull), pull.labels) == ("success", [LABEL])


def test_a_run_that_was_under_way_ends_in_the_merge_that_waited_for_it(world):
    stored, pull = load("pulls/github.json")["run"], named(world, "merging")
    world.hub.merge_obstacle = None
    run = WorkflowRun(world, ("issue_comment", pull, pull.comments[0]))
    run.record, run.plan = world.hub.runs[stored["id"]], read_plan(stored["plan"])
    run.finish()
    assert world.hub.merges == [pull.head]
    assert [reply.endswith("It is merged.") for reply in world.replies(pull)] == [True]


def test_a_push_stops_the_auto_merge_that_was_handed_over(world):
    pull = named(world, "auto-merge")
    world.push(pull, {"src/b": 150})
    assert pull.auto_merge_by is None
    assert world.replies(pull)[-1].startswith("### Merge failed")


def test_greens_of_report_mode_and_of_the_off_switch_get_their_verdicts_back(released):
    world = restored(released, "modes")
    world.refresh()
    assert [world.status(pull) for pull in world.hub.pulls.values()] == [
        ("failure", "1 regression: +6.0% in a"),
        ("failure", "1 regression: +6.0% in a"),
        ("success", "No regression in 2 benchmarks"),
    ]
