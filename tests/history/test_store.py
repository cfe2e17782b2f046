import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from drcompile.errors import UserError
from drcompile.history import data_branch
from drcompile.history.commits import locate
from drcompile.history.store import Store, remote_store
from drcompile.models.history import BRANCH, Record, RecordedResult, file_text, read_file
from drcompile.models.history_summary import read_summary
from drcompile.trend.chain import trend
from drcompile.trend.records import combined
from tests.support.history.trunk import chain, mark, record, sha, step


@pytest.fixture
def repo(make_repo):
    return make_repo()


@pytest.fixture
def origin(repo, tmp_path):
    path = tmp_path / "origin.git"
    repo.git("clone", "-q", "--bare", ".", path)
    repo.git("-C", path, "config", "uploadpack.allowFilter", "true")
    repo.git("remote", "add", "origin", path)
    return path


def edit_by_hand(repo, files):
    repo.git("checkout", "-q", BRANCH)
    repo.commit(files)
    repo.git("checkout", "-q", "main")


def test_a_record_leaves_the_checkout_alone_and_is_written_once(repo):
    repo.write({"shapes.py": "staged"})
    repo.git("add", "shapes.py")
    index = (repo.path / ".git/index").read_bytes()
    store = Store(repo.path)
    assert store.append(record(1, 2)) == store.append(record(1, 2.1)) == store.summary()
    assert (repo.path / ".git/index").read_bytes() == index
    assert repo.git("status", "--short") == "M  shapes.py"
    assert repo.git("rev-list", "--count", BRANCH) == "1"
    files = repo.git("ls-tree", "-r", "--name-only", BRANCH).split()
    assert files == [f"records/0000/0000001-{sha(1)}.json", "summary.json"]


def test_a_record_changes_one_line_of_the_summary_for_each_benchmark(repo):
    store = Store(repo.path)
    for new in chain(*[{"a": 0.1, "b": 0.1, "c": 0.1}] * 2):
        store.append(new)
    # And one each for the number of records and the tip.
    assert (
        repo.git("diff", "--numstat", f"{BRANCH}~", BRANCH, "--", "summary.json").split()[0] == "5"
    )


def test_appending_in_order_reads_only_the_summary(repo, monkeypatch):
    store, read, real = Store(repo.path), [], data_branch.BranchState.read
    store.append_all(chain(*[0.1] * 20))
    monkeypatch.setattr(
        data_branch.BranchState, "read", lambda s, paths: read.extend(paths) or real(s, paths)
    )
    assert store.append(record(21, 0.1)).records == 21
    assert read == ["summary.json"]


@pytest.mark.parametrize("remote", [False, True])
def test_concurrent_writers_lose_nothing_and_count_no_step_twice(repo, origin, remote, monkeypatch):
    records = [record(index, 100 * (1.02**index - 1), previous=0) for index in (3, 1, 4, 2)]

    def write(new):
        if not remote:
            return Store(repo.path).append(new)
        with remote_store(f"file://{origin}") as store:
            return store.append(new)

    def overtaken(*args, publish=data_branch.Branch._publish):
        """Each writer has its commit ready when the next one starts."""
        if waiting:
            write(waiting.pop())
        return publish(*args)

    waiting = records[1:]
    monkeypatch.setattr(data_branch.Branch, "_publish", overtaken)
    write(records[0])
    summary = Store(repo.path, "origin" if remote else None).summary()
    assert summary == trend(sorted(records, key=lambda new: new.at.position)).summary
    assert [rise.percent for rise in summary.benchmarks["a"].rises] == pytest.approx([2] * 4)


# Forks a writer that SIGKILL ends after its first git command, then one that gets a command
# further, and so on until one finishes. Prints how each ended, and where the branch then stood.
_KILLED_WRITERS = """
import itertools, os, signal, subprocess, sys
from pathlib import Path
from drcompile.history.store import Store
from tests.support.history.trunk import record

repo, run = Path(sys.argv[1]), subprocess.run
for most in itertools.count(1):
    if not os.fork():
        def dying(*args, calls=itertools.count(1), **options):
            done = run(*args, **options)
            if next(calls) == most:
                os.kill(os.getpid(), signal.SIGKILL)
            return done
        subprocess.run = dying
        Store(repo).append(record(2, 1))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status, (repo / ".git/refs/heads/drcompile-history").read_text().strip(), flush=True)
    if status != -signal.SIGKILL:
        break
"""


def test_a_writer_that_is_killed_at_any_point_leaves_all_of_a_record_or_none(repo, tmp_path):
    store = Store(repo.path)
    store.append(record(1, 1))
    before = repo.git("rev-parse", BRANCH)
    output = subprocess.check_output(
        [sys.executable, "-c", _KILLED_WRITERS, repo.path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        text=True,
    )
    after = repo.git("rev-parse", BRANCH)
    ends = {(int(status), commit) for status, commit in map(str.split, output.splitlines())}
    assert ends == {(-signal.SIGKILL, before), (-signal.SIGKILL, after), (0, after)}
    stored = read_summary(repo.git("show", f"{BRANCH}:summary.json").encode())
    assert stored == store.trend().summary == trend(chain(1, 1)).summary


def test_a_refused_push_reports_the_remotes_message(repo, origin):
    repo.git("-C", origin, "config", "receive.hideRefs", f"refs/heads/{BRANCH}")
    with pytest.raises(UserError, match=r"(?s)hidden ref.*Check that you may push"):
        Store(repo.path, "origin").append(record(1, 1))


def test_a_clone_continues_from_the_branch_that_it_fetched(repo, origin):
    Store(repo.path, "origin").append(record(1, 1))
    assert Store(repo.path).append(record(2, 1)).records == 2
    assert Store(repo.path, "origin").summary().records == 1


def test_a_shorter_range_replaces_a_longer_one_and_keeps_its_check(repo):
    store = Store(repo.path)
    store.append(record(3, 6, previous=0, checks={"a": step(6, base=0)}))
    store.append_all([record(1, 6), record(2, 0), record(3, 0)])
    kept = store.contents().record(sha(3))
    assert (kept.previous, list(kept.checks)) == (mark(2), ["a"])
    assert [rise.at for rise in store.summary().benchmarks["a"].rises] == [mark(1)]


def test_moving_the_anchor(repo):
    store = Store(repo.path)
    with pytest.raises(UserError, match="Nothing is recorded"):
        store.move_anchor(by="me")
    store.append_all(chain(2, 2))
    assert store.move_anchor(by="me", source="comment-1").benchmarks["a"].anchor == mark(2)
    store.append(record(3, 2))
    replayed = store.move_anchor(by="me", source="comment-1")
    assert replayed.benchmarks["a"].creep_percent == pytest.approx(2)
    with pytest.raises(UserError, match="does not name one recorded commit"):
        store.move_anchor(sha(9), by="me")
    with pytest.raises(UserError, match="matches no benchmark"):
        store.move_anchor(None, ["b"], by="me")


def test_a_damaged_summary_is_made_again_and_a_newer_one_is_left(repo):
    store = Store(repo.path)
    summary = store.append_all(chain(2, 2))
    edit_by_hand(repo, {"summary.json": "<<<<<<<"})
    assert store.summary() == summary
    edit_by_hand(repo, {"summary.json": '{"format": 2, "more": 1}'})
    before = repo.git("rev-parse", BRANCH)
    with pytest.raises(UserError, match=r"format 2.*Upgrade"):
        store.append(record(3, 1))
    assert repo.git("rev-parse", BRANCH) == before


def test_a_damaged_record_can_be_deleted_and_recorded_again(repo):
    store, path = Store(repo.path), f"records/0000/0000002-{sha(2)}.json"
    summary = store.append_all(chain(2, 2))
    edit_by_hand(repo, {path: "<<<<<<<"})
    with pytest.raises(UserError, match=f"{path} on {BRANCH} is not valid.*delete it"):
        store.append(record(2, 2))
    edit_by_hand(repo, {path: None})
    assert store.append(record(2, 2)) == summary


def test_a_checked_out_data_branch_is_not_moved_under_the_user(repo):
    Store(repo.path).append(record(1, 1))
    repo.git("checkout", "-q", BRANCH)
    with pytest.raises(UserError, match="is checked out"):
        Store(repo.path).append(record(2, 1))


def test_format_one_still_opens_as_an_editor_saves_it():
    place = '{{"commit": "{0}", "position": {1}, "date": "2026-01-0{2}T00:00:00Z"}}'
    text = f"""{{"format": 1, "at": {place.format(sha(1), 1, 2)},\r
      "previous": {place.format(sha(0), 0, 1)}, "subject": "Change 1",\r
      "changes": [{{"commit": "{sha(1)}", "subject": "Change 1", "pull": 1}}],\r
      "platform": {{"machine": "Xeon, glibc 2.36", "counter": "valgrind", "python": "3.12.3"}},\r
      "steps": {{"a": {{"verdict": "regression", "base_count": 1000000000, "clear": true,\r
        "head_count": 1020000000, "change_percent": 2, "interval": [1.85, 2.15]}}}}}}\r\n\r\n"""
    assert read_file(Record, text.encode("utf-8-sig"), "it") == record(1, 2)


@pytest.mark.parametrize(
    "change", [{"change_percent": -100}, {"head_count": 0}, {"base": "../x"}, {"verdict": "fine"}]
)
def test_a_record_with_impossible_values_is_refused(change):
    raw = json.loads(file_text(record(1, 2)))
    raw["steps"]["a"] |= change
    with pytest.raises(UserError, match="is not valid"):
        read_file(Record, json.dumps(raw).encode(), "The record")


def test_shards_that_started_from_different_records_keep_their_own_base():
    whole = combined([record(3, {"a": 1}), record(3, {"b": RecordedResult("flaky")}, previous=1)])
    assert {name: result.base for name, result in whole.steps.items()} == {"a": None, "b": sha(1)}


def test_a_rewritten_branch_continues_after_the_old_tip(repo):
    kept, _, dropped = (repo.commit({"file": str(number)}) for number in range(3))
    recorded = {kept: 1, dropped: 3}
    tip = locate(repo.path, dropped, {}, None)[1]
    assert locate(repo.path, repo.git("rev-parse", "HEAD~"), recorded, tip)[1].position == 2
    repo.git("reset", "-q", "--hard", kept)
    previous, at, _ = locate(repo.path, repo.commit({"file": "new"}), recorded, tip)
    assert (previous.commit, at.position) == (kept, 4)
