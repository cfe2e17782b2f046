"""A data branch and a creep issue that an earlier release kept."""

import json

import pytest

from drcompile.history.store import Store
from drcompile.models.history import BRANCH, Anchors, Record, file_text, read_file
from drcompile.models.history_summary import Summary
from tests.released.stored import FOLDER
from tests.support.fake_github.trunk import record_trunk, records, summary
from tests.support.history.trunk import record

FILES = {
    file.relative_to(FOLDER / "history").as_posix(): file.read_text("utf-8")
    for file in sorted((FOLDER / "history").rglob("*.json"))
}


@pytest.fixture
def repo(make_repo):
    repo = make_repo()
    repo.git("switch", "-q", "--orphan", BRANCH)
    repo.commit(FILES)
    repo.git("switch", "-q", "main")
    return repo


@pytest.mark.parametrize("path", FILES)
def test_each_file_is_read_whole(path):
    kind = {"anchors.json": Anchors, "summary.json": Summary}.get(path, Record)
    read = read_file(kind, FILES[path].encode(), path)
    assert json.loads(file_text(read)) == json.loads(FILES[path])


def test_the_records_still_give_the_stored_summary(repo):
    store = Store(repo.path)
    assert store.trend().summary == store.summary()


def test_a_record_and_an_anchor_are_added_and_the_old_records_stay(repo):
    store, before = Store(repo.path), repo.git("rev-parse", BRANCH)
    added = store.append(record(6, {"a": 1.0, "b": 2.0, "c": 0.0}))
    creep = {name: round(track.creep_percent, 2) for name, track in added.benchmarks.items()}
    assert (added.records, creep) == (5, {"a": 8.37, "b": 2.0, "c": 0.0})
    store.move_anchor(by="me")
    assert [each.by for each in store.contents().anchors] == ["octocat", "me"]
    rewritten = repo.git("diff", "--name-only", "--diff-filter=MD", before, BRANCH).split()
    assert rewritten == ["anchors.json", "summary.json"]


def test_the_history_continues_without_reopening_the_closed_issue(released):
    world = released("trunk")
    (issue,) = world.hub.issues.values()
    record_trunk(world, {"src/a": 106.2})
    assert len(records(world)) == 3
    tracks = summary(world).benchmarks
    assert [round(tracks[name].creep_percent) for name in "ab"] == [6, 0]
    assert (issue.state, "**+6.2%**" in issue.body) == ("closed", True)
    assert "(#1) | write | the pass is worth it |" in issue.body
    record_trunk(world, {"src/a": 111})
    assert (list(world.hub.issues.values()), issue.state) == ([issue], "open")
