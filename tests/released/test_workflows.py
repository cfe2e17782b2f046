"""The workflows that an earlier `init` wrote, with today's action.

The other tests here run their jobs under these files' filters and permissions.
"""

import re

import pytest
import yaml

from tests.released.stored import FOLDER
from tests.support.act.tools import ROOT
from tests.support.fake_github.trunk import TrunkRun, records

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
EVENTS = True  # How YAML 1.1 reads the key `on`.


@pytest.fixture(params=["workflows", "workflows-each-push"])
def world(request, make_world):
    world = make_world()
    world.workflows = FOLDER / request.param
    return world


@pytest.mark.parametrize("name", ["drcompile.yml", "drcompile-trunk.yml"])
def test_the_action_takes_their_inputs_and_has_their_outputs(world, name):
    inputs, steps = ACTION["inputs"], ACTION["runs"]["steps"]
    required = {key for key, each in inputs.items() if each.get("required")}
    for job in world.workflow(name)["jobs"].values():
        (given,) = [step["with"] for step in job["steps"] if step["uses"] == "acme/drcompile@v1"]
        assert required <= given.keys() <= inputs.keys()
        assert any(f"inputs.job == '{given['job']}'" in step.get("if", "") for step in steps)
        used = re.findall(r"steps\.plan\.outputs\.(\w+)", str(job.get("outputs")))
        assert set(used) <= ACTION["outputs"].keys()


def test_the_plan_job_acts_on_each_of_their_events_and_fills_their_matrix(world):
    hub, workflow = world.hub, world.workflow("drcompile.yml")
    pull = hub.open({"src/a": 100.5})
    hub.comment(pull, "@bot benchmark")
    hub.deliveries.append(("workflow_dispatch",))
    world.push_settings("")
    queued = hub.enqueue(pull)
    assert {event for event, *_ in hub.deliveries} == workflow[EVENTS].keys()
    (run,) = world.drain()
    assert (world.state(pull), hub.status(queued).state) == ("success", "success")
    assert run.outputs.keys() == workflow["jobs"]["plan"]["outputs"].keys()
    keys = re.findall(r"\bmatrix\.(\w+)", str(workflow["jobs"]["measure"]))
    assert set(keys) == yaml.safe_load(run.outputs["matrix"]).keys()


def test_trunk_is_recorded_on_each_of_their_events(world):
    events = sorted(world.workflow("drcompile-trunk.yml")[EVENTS].keys() - {"issue_comment"})
    assert ("push" in events) == world.workflows.name.endswith("each-push")
    for event in events:
        world.hub.land({"notes.txt": event})
        TrunkRun(world, (event,)).plan_job().finish()
    assert len(records(world)) == len(events)
