"""A data branch that a later release has written to as well."""

import json

import pytest

from drcompile.history.store import Store
from drcompile.models.history import BRANCH, LandedCommit, RecordedCause, RecordedOverride
from tests.support.history.trunk import record, sha, step

ADDED = {"later": {"unit": "bytes", "values": [1, 2]}}
RECORD = f"records/0000/0000002-{sha(2)}.json"
_BY_NAME = ("steps", "checks", "benchmarks", "cost")


def widened(value, key=None):
    """With a field added to every object."""
    if isinstance(value, list):
        return [widened(item) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {name: widened(item, name) for name, item in value.items()}
    return inner if key in _BY_NAME else inner | ADDED


def read(repo, path):
    return json.loads(repo.git("show", f"{BRANCH}:{path}"))


@pytest.fixture
def repo(make_repo):
    repo = make_repo()
    store = Store(repo.path)
    cause = RecordedCause(function="f", file="f.py", instructions=1)
    override = RecordedOverride(by="me", reason="worth it", cost={"a": 2})
    changes = [LandedCommit(commit=sha(2), subject="Change 2", override=override)]
    store.append(record(2, {"a": step(2, cause=cause), "b": 0}, previous=0, changes=changes))
    store.move_anchor(None, ["b"], by="me")
    before = store.trend()
    repo.git("checkout", "-q", BRANCH)
    paths = (RECORD, "anchors.json", "summary.json")
    repo.commit({path: json.dumps(widened(read(repo, path))) for path in paths})
    repo.git("checkout", "-q", "main")
    assert (store.trend(), store.summary()) == (before, before.summary)
    return repo


def test_a_record_that_gains_a_check_keeps_unknown_fields(repo):
    before = read(repo, RECORD)
    Store(repo.path).append(record(2, 2, previous=0, checks={"a": step(2, base=0)}))
    after = read(repo, RECORD)
    assert list(after.pop("checks")) == ["a"]
    assert after == before


def test_a_replaced_measurement_loses_its_unknown_fields(repo):
    Store(repo.path).append(record(2, 1.5))
    after = read(repo, RECORD)
    assert (after["later"], after["changes"][0]["later"]) == (ADDED["later"],) * 2
    assert "later" not in after["steps"]["a"]


def test_the_anchors_and_the_summary_keep_unknown_fields(repo):
    store, anchors, summary = (
        Store(repo.path),
        read(repo, "anchors.json"),
        read(repo, "summary.json"),
    )
    store.append(record(3, {"a": 0, "b": 0}))
    store.move_anchor(None, ["b"], by="you")
    after = read(repo, "anchors.json")
    assert after["anchors"].pop()["by"] == "you"
    assert after == anchors
    after = read(repo, "summary.json")
    assert (after["later"], after["benchmarks"]["a"]["later"]) == (ADDED["later"],) * 2
    assert after["benchmarks"]["a"]["rises"] == summary["benchmarks"]["a"]["rises"]
