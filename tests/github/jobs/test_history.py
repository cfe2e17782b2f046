"""Trunk's workflow: what reaches the data branch."""

import json

import pytest

from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.github.actions.runner import Runner
from drcompile.github.api import git_remote
from drcompile.github.api.client import TRIES
from drcompile.models.history import BRANCH, SUMMARY
from tests.support.fake_github.trunk import TrunkRun, record_trunk, records, summary


def creep(world, name="a"):
    return pytest.approx(summary(world).benchmarks[name].creep_percent, abs=0.01)


def merged(world, files, *comments):
    pull = world.open(files)
    for comment in comments:
        world.say(pull, comment)
    world.hub.merge(pull)
    return pull


def test_a_record_lists_its_pull_requests_with_their_overrides(world):
    first = record_trunk(world).plan.commit
    merged(world, {"src/a": 103}, "@bot benchmark", '@bot benchmark -f "the pass is worth it"')
    merged(world, {"src/b": 100.5}, "@bot benchmark", '@bot benchmark -f "just in case"')
    # As ghstack lands one.
    pushed = world.open({"notes.txt": "words"})
    world.say(pushed, '@bot benchmark -f "no time to measure"', by="admin")
    pushed.state = "closed"
    world.hub.land({"notes.txt": "words"}, subject="Write notes (#3)")
    world.hub.land({"notes.txt": "other"}, subject="Follow up on (#1)")
    world.hub.land({"notes.txt": "third"}, subject="Fix a bug (#999)")
    record_trunk(world)

    record = records(world)[-1]
    assert (record.previous.commit, record.at.commit) == (first, world.hub.branches["main"])
    told = [(c.pull, c.override and tuple(dict(c.override).values())) for c in record.changes]
    assert told == [
        (1, ("write", "the pass is worth it", {"a": 3.0})),
        (2, None),
        (3, ("admin", "no time to measure", {})),
        (None, None),
        (None, None),
    ]
    assert (creep(world), creep(world, "b"), world.hub.issues) == (3, 0.5, {})


@pytest.mark.parametrize("newer_first", [False, True])
def test_runs_that_race_for_the_branch_lose_nothing(world, newer_first):
    record_trunk(world)
    runs = []
    for cost in (100.5, 103):
        world.hub.land({"src/a": cost})
        runs.append(TrunkRun(world).plan_job().measure_jobs())
    slow, fast = runs if newer_first else reversed(runs)
    world.server.on("git push", fast.record_job)
    slow.record_job()
    assert [record.at.commit for record in records(world)[1:]] == [r.plan.commit for r in runs]
    assert (summary(world).tip.commit, creep(world)) == (runs[1].plan.commit, 3)


def test_a_fault_leaves_no_partial_record(world):
    record_trunk(world)
    merged(world, {"src/a": 103}, '@bot benchmark -f "worth it"')
    world.server.on("/statuses", "502", times=TRIES)
    with pytest.raises(UserError, match="GitHub keeps failing"):
        record_trunk(world)
    assert len(records(world)) == 1

    world.server.on("git push", "502 after")
    record_trunk(world, {"src/a": 104})
    _, record = records(world)
    assert [c.override and c.override.reason for c in record.changes] == ["worth it", None]
    assert creep(world) == 4


def test_nothing_is_recorded_until_a_lost_shard_is_rerun(make_world):
    world = make_world('shards = 3\nruns-on = "perf"')
    world.hub.land({"src/a": 102, "src/b": 107})
    run = TrunkRun(world).plan_job()
    assert json.loads(run.outputs["matrix"]) == {"shard": ["1/3", "2/3", "3/3"], "runner": ["perf"]}
    with pytest.raises(UserError, match="Shard 2 of 3 is missing"):
        run.measure_jobs(1, 3).record_job()
    assert records(world) == []

    run.again().measure_jobs(2).record_job()
    (record,) = records(world)
    assert (list(record.steps), list(record.checks)) == (["a", "b"], ["b"])

    tip = world.hub.branches[BRANCH]
    run.again().record_job()
    assert TrunkRun(world).plan_job().plan is None
    assert world.hub.branches[BRANCH] == tip


def test_only_the_counts_are_trusted_from_the_measure_job(world):
    older = world.hub.branches["main"]
    world.hub.land({"notes.txt": "words"})
    commit = world.hub.land({"src/a": 100.5}, subject="Honest")
    run = TrunkRun(world).plan_job().measure_jobs()
    (file,) = run.measured.rglob("*.json")
    part = json.loads(file.read_text())
    record = part["record"]

    def hand_on(outer=None, **inner):
        file.write_text(json.dumps(part | {"record": record | inner} | (outer or {})))
        run.record_job()

    for outer, inner, said in [
        ({"format": 2}, {}, "in format 2"),
        ({"shards": 2}, {}, "not of the commit"),
        ({}, {"at": record["at"] | {"commit": older}}, "not of the commit"),
        ({}, {"previous": record["previous"] | {"commit": older}}, "neither its parent"),
        ({}, {"steps": {"a": record["steps"]["a"]}}, "disagree on the list"),
        ({}, {"steps": {"a": {"verdict": "unchanged", "change_percent": -100}}}, "not valid"),
        ({"record": None, "error": "The disk is full."}, {}, "The disk is full"),
    ]:
        with pytest.raises(UserError, match=said):
            hand_on(outer, **inner)
    assert BRANCH not in world.hub.branches

    forged = {"commit": commit, "subject": "x", "pull": 7, "override": {"by": "x", "reason": "x"}}
    hand_on(at=record["at"] | {"position": 10**8}, subject="Forged", changes=[forged])
    (stored,) = records(world)
    assert (stored.at.position, stored.subject) == (2, "Honest")
    assert [(c.subject, c.pull, c.override) for c in stored.changes] == [("Honest", None, None)]


@pytest.mark.parametrize(
    "variables", [{"GITHUB_REF": "refs/heads/topic"}, {"GITHUB_EVENT_NAME": "pull_request_target"}]
)
def test_only_a_run_of_the_default_branch_measures_or_writes(world, variables):
    run = TrunkRun(world, **variables)
    for job in (run.plan_job, run.record_job):
        with pytest.raises(UserError, match="Only runs of main"):
            job()


def test_switched_off_it_does_nothing(world):
    world.variable = "off"
    assert record_trunk(world, {"src/a": 110}).plan is None
    assert (records(world), world.hub.issues) == ([], {})


def test_a_damaged_summary_is_made_again_and_a_newer_one_is_left_alone(world):
    record_trunk(world, {"src/a": 100.5})
    world.hub.land({SUMMARY: "{"}, BRANCH)
    record_trunk(world, {"src/a": 102})
    assert creep(world) == 2

    world.hub.land({"src/a": 103})
    run = TrunkRun(world).plan_job().measure_jobs()
    newer = world.hub.land({SUMMARY: '{"format": 2}'}, BRANCH)
    for job in (TrunkRun(world).plan_job, run.record_job):
        with pytest.raises(UserError, match="in format 2"):
            job()
    assert world.hub.branches[BRANCH] == newer


def test_history_can_be_measured_in_a_shallow_workspace(world):
    world.hub.land({"src/a": 100.5})
    gone = world.hub.origin.commit(world.hub.branches["main"], {"notes.txt": "words"})
    run, workspace = TrunkRun(world).plan_job(), world.folder / "workspace"
    git(world.folder, "init", "-q", "workspace")
    git_remote.fetch(
        Runner(run.variables("measure")), workspace, ["--depth=1"], [gone, run.plan.commit]
    )
    run.finish()
    assert creep(world) == 0.5
    assert "ghs_" not in (workspace / ".git/config").read_text()


def test_a_rewritten_branch_continues_from_its_last_remaining_record(world):
    kept = record_trunk(world, {"src/a": 100.5}).plan.commit
    record_trunk(world, {"src/a": 104})
    world.hub.branches["main"] = kept
    run = record_trunk(world, {"src/a": 102})
    assert (summary(world).tip.commit, creep(world)) == (run.plan.commit, 2)
