"""`history` and `bisect` on real repositories. The first test has real counts."""

import contextlib
from types import SimpleNamespace

import pytest

from drcompile.config_file import parse_settings
from drcompile.history import comparisons
from drcompile.history.record import measure_record
from drcompile.history.store import Store
from drcompile.measure.compare import measure
from drcompile.measure.progress import Progress
from drcompile.models.history import BRANCH
from tests.support.history.trunk import record
from tests.support.repos import BENCHMARK, SETTINGS, Repo, library
from tests.support.stand_in_counter import standing_in

BROKEN = "def work(:\n"
TURNS = 20_000


def turns(percent):
    return {"shapes.py": library(round(TURNS * (1 + percent / 100)))}


@pytest.mark.long
def test_a_real_step_is_recorded_and_bisected_with_its_cause(
    make_repo, run_in_process, monkeypatch
):
    taken = {}

    def measure_once(request, progress):
        """Both commands compare the same two commits, so they can share the samples."""
        pair = request.base, request.head
        taken[pair] = taken.get(pair) or measure(request, progress)
        return contextlib.nullcontext(SimpleNamespace(sample=lambda *_: taken[pair]))

    monkeypatch.setattr(comparisons, "prepare", measure_once)
    run = run_in_process
    repo = make_repo()
    commit = repo.commit(turns(4))
    recorded = run(repo, "history", "record")
    assert "would have blocked 1 of 1 commit" in recorded.out, recorded.err
    (rise,) = Store(repo.path).summary().benchmarks["area"].rises
    assert (rise.at.commit, rise.percent) == (commit, pytest.approx(4, abs=0.5))
    assert "work" in rise.cause.function

    bisected = run(repo, "bisect", "main~1", "main", "-k", "area")
    assert bisected.status == 0, bisected.err
    assert "work" in bisected.out.partition(f"\nfirst bad commit: {commit}\n")[2]


def test_a_confirmation_uses_new_processes_and_does_not_run_setup_again(
    make_repo, tmp_path, monkeypatch
):
    setups, processes = tmp_path / "setups", tmp_path / "processes"
    settings = f'{SETTINGS}reuse-build = false\nsetup = "echo $PWD >> {setups}"\n'
    log_process = f"    import os\n    print(os.getpid(), file=open('{processes}', 'a'))\n"
    repo = make_repo({"pyproject.toml": settings, "benchmarks/plain.py": BENCHMARK + log_process})
    commit = repo.commit(turns(0.5))
    pids = {}

    class Observer(Progress):
        def stage(self, text, samples=0):
            if text.startswith("Confirming small changes"):
                pids["before"] = set(processes.read_text().split())
                processes.unlink()

    monkeypatch.setattr("drcompile.history.record.choose_counter", lambda: None)
    with standing_in():
        result = measure_record(
            Store(repo.path), commit, parse_settings(settings.encode()), Observer()
        )
    assert result.steps["area"].clear
    assert [path.split("/")[-2] for path in setups.read_text().split()] == ["base", "head"]
    assert pids["before"].isdisjoint(processes.read_text().split())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A small step, a harmless commit, a slowdown under a breakage, a step, and a harmless one."""
    repo = Repo(tmp_path_factory.mktemp("history") / "project")
    commits = {"start": repo.git("rev-parse", "HEAD")}
    for name, files in {
        "small": turns(0.7),
        "harmless": {"README": "Words"},
        "broken": {"shapes.py": BROKEN},
        "fixed": turns(2.7),
        "step": turns(12),
        "last": {"README": "More words"},
    }.items():
        repo.write(files)
        repo.git("add", "--all")
        repo.git("commit", "-q", "-m", f"The {name} one (#{len(commits)})")
        commits[name] = repo.git("rev-parse", "HEAD")
    return repo, commits


def test_recording_a_range_reports_the_creep_and_its_commits(project, run):
    repo, commits = project
    done = run(repo, "history", "record", f"{commits['start']}..main")
    assert done.status == 0, done.err
    short = {name: commit[:7] for name, commit in commits.items()}
    assert f"would have blocked 2 of 6 commits: {short['broken']}, {short['step']}." in done.out
    table = [line.split() for line in done.out.splitlines()]
    assert ["0.5%", "3", "2", "1"] in table
    assert ["10%", "1", "0", "1"] in table

    track = Store(repo.path).summary().benchmarks["area"]
    assert track.creep_percent == pytest.approx(12, abs=0.5)
    assert track.checked_percent == pytest.approx(12, abs=0.5)
    assert [(rise.at.commit, rise.commits) for rise in track.rises] == [
        (commits["step"], 1),
        (commits["fixed"], 2),
        (commits["small"], 1),
    ]
    assert track.broken_since.commit == commits["broken"]
    creep = done.out.partition("Creep: area has risen")[2]
    assert f"{short['small']} The small one (#1)" in creep
    assert short["last"] not in creep

    written = repo.git("rev-parse", BRANCH)
    again = run(repo, "history", "record")
    assert (again.status, repo.git("rev-parse", BRANCH)) == (0, written)
    assert ("Counting" in done.err, "Counting" in again.err) == (True, False)

    assert "creeping" in run(repo, "history", "show").out
    moved = run(repo, "history", "anchor", "main~1", "--reason", "Worth it")
    assert f"area: anchored at {short['step']}" in moved.out
    assert "Creep:" not in run(repo, "history", "show", "-k", "area").out


def test_recording_earlier_commits_later_finds_the_commit_behind_a_step(make_repo, run):
    repo = make_repo()
    start = repo.git("rev-parse", "HEAD")
    commits = [repo.commit(turns(percent)) for percent in (0, 7, 7, 7, 7)]
    for commit in (commits[2], commits[4]):
        assert run(repo, "history", "record", commit).status == 0
    assert "Creep:" not in run(repo, "history", "show").out
    assert "Creep: area" in run(repo, "history", "record", f"{start}..{commits[3]}").out
    track = Store(repo.path).summary().benchmarks["area"]
    assert (track.anchor.commit, track.creep_percent) == (start, pytest.approx(7, abs=0.4))
    assert [rise.at.commit for rise in track.rises] == [commits[1]]


@pytest.mark.parametrize("command", ["history record main~4..main", "bisect main~2 main -k area"])
def test_no_pair_of_commits_is_prepared_twice(make_repo, run_in_process, prepared_pairs, command):
    """A creep check needs the pair that spans the gap, and bisect must confirm its last probe."""
    repo = make_repo()
    for change in ({"shapes.py": BROKEN}, turns(7), turns(14), turns(14)):
        repo.commit(change)
    assert run_in_process(repo, *command.split()).status == 0
    assert len(set(prepared_pairs)) == len(prepared_pairs) > 1


def test_bisect_steps_over_a_broken_commit_to_the_step(project, run):
    repo, commits = project
    done = run(repo, "bisect", commits["start"], "main", "-k", "area")
    assert done.status == 0, done.err
    assert f"\nfirst bad commit: {commits['step']}\n" in done.out
    assert f"skipped  {commits['broken'][:7]}" in done.out


def test_bisect_names_no_commit_where_a_broken_one_may_be_at_fault(project, run):
    repo, commits = project
    done = run(repo, "bisect", commits["harmless"], commits["fixed"], "-k", "area")
    assert done.status == 2
    assert "first bad commit" not in done.out
    suspects = done.out.partition("one of these")[2]
    assert commits["broken"][:7] in suspects
    assert commits["fixed"][:7] in suspects


def test_bisect_says_when_the_rise_is_gradual_or_absent(make_repo, run):
    repo = make_repo()
    for percent in (3, 6, 9, 12):
        repo.commit(turns(percent))
    repo.commit({"README": "Words"})
    gradual = run(repo, "bisect", "main~5", "main~1", "-k", "area")
    assert (gradual.status, "The increase is gradual" in gradual.out) == (1, True)
    flat = run(repo, "bisect", "main~1", "main", "-k", "area")
    assert (flat.status, "no significant" in flat.out) == (1, True)


def test_a_commit_that_cannot_be_measured_is_recorded_and_loses_no_step(make_repo, run):
    repo = make_repo()
    repo.commit({"README": "Words"})
    repo.commit({"pyproject.toml": f"{SETTINGS}nonsense = 1\n", **turns(3)})
    repo.commit({"pyproject.toml": SETTINGS})
    done = run(repo, "history", "record", "main~3..main")
    assert (done.status, 'no setting "nonsense"' in done.out) == (2, True)
    (rise,) = Store(repo.path).summary().benchmarks["area"].rises
    assert (rise.commits, rise.percent) == (2, pytest.approx(3, abs=0.3))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("history record main..main~1", "holds no commit"),
        ("history record change", "only the default branch is recorded"),
        ("history record --remote nowhere", 'no remote "nowhere"'),
        ("history show", "Nothing is recorded yet"),
        ("bisect main main~1 -k area", "Put the older first"),
        ("bisect main~1 main -k aera", 'Did you mean "area"'),
    ],
)
def test_bad_input_names_the_next_step(make_repo, run, command, words):
    repo = make_repo()
    repo.commit({"README": "Words"})
    repo.branch({"README": "Other words"})
    done = run(repo, *command.split())
    assert (done.status, words in done.err) == (2, True), done.err
    assert not repo.git("branch", "--list", BRANCH)


def test_a_local_history_warns_that_the_fetched_one_has_more(make_repo, run, tmp_path):
    repo = make_repo()
    repo.git("clone", "-q", "--bare", ".", tmp_path / "origin.git")
    repo.git("remote", "add", "origin", tmp_path / "origin.git")
    assert "`--remote origin`" in run(repo, "history", "show").err
    Store(repo.path).append(record(1, 1))
    assert not run(repo, "history", "show").err
    Store(repo.path, "origin").append(record(2, 1))
    assert f"origin/{BRANCH} has records that" in run(repo, "history", "show").err
    assert not run(repo, "history", "show", "--remote", "origin").err


def test_bisect_refuses_a_glob_of_two_benchmarks_before_counting(make_repo, run):
    repo = make_repo({"benchmarks/more.py": BENCHMARK.replace("def area", "def arc")})
    repo.commit({"README": "Words"})
    done = run(repo, "bisect", "main~1", "main", "-k", "ar*")
    assert (done.status, "matches arc, area. Name one" in done.err) == (2, True), done.err
