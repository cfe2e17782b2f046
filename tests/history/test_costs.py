"""`history` and `bisect` on costs other than instructions. The first test measures real ones."""

import pytest

from drcompile.history.store import Store
from drcompile.models.costs import MEASURES, Measure
from drcompile.models.history import RecordedCost
from tests.support.repos import SETTINGS, library
from tests.support.stand_in_counter import standing_in

KEEPS = """
class Item:
    pass

KEPT = []

def work():
    items = [Item() for _ in range(5000)]
    KEPT.append(items[:{}])
"""


def blocking(*costs):
    return {"pyproject.toml": f"{SETTINGS}block-on = {list(costs)!r}\n"}


def costing(percent=0, **amounts):
    comments = "".join(f"# {name} {amount}\n" for name, amount in amounts.items())
    return {"shapes.py": library(round(20_000 * (1 + percent / 100))) + comments}


@pytest.fixture
def run(run_in_process, prepared_pairs):
    return run_in_process


@pytest.mark.long
def test_bisect_finds_the_commit_that_keeps_objects_and_its_line(make_repo, run_in_process):
    repo = make_repo(blocking("memory") | {"shapes.py": KEEPS.format(0)})
    repo.commit({"README": "Words"})
    leak = repo.commit({"shapes.py": KEEPS.format(5000)})
    with standing_in():
        done = run_in_process(repo, "bisect", "main~2", "main", "-k", "area")
    assert done.status == 0, done.err
    evidence = done.out.partition(f"\nfirst bad commit: {leak}\n")[2]
    assert "objects kept afterwards" in evidence
    assert "Item" in evidence
    assert "area has no significant increase" in evidence


@pytest.mark.parametrize(
    ("cost", "measure", "before", "after", "words"),
    [
        ("kernels", "kernel_count", 68, 91, "It adds +23 kernels."),
        ("waiting", "waiting", 0.01, 0.51, "It adds +0.50 s."),
        ("graph_breaks", "graph_breaks", 0, 2, "graph breaks 0 → 2"),
    ],
)
def test_bisect_follows_a_blocking_cost_past_a_broken_commit_while_the_count_falls(
    make_repo, run, cost, measure, before, after, words
):
    repo = make_repo(blocking(cost) | costing(**{measure: before}))
    repo.commit(costing(-1, **{measure: before}))
    broken = repo.commit({"shapes.py": "def work(:\n"})
    repo.commit(costing(-2, **{measure: before}))
    bad = repo.commit(costing(-5, **{measure: after}))
    repo.commit({"README": "Words"})
    done = run(repo, "bisect", "main~5", "main", "-k", "area")
    assert done.status == 0, done.err
    assert f"skipped  {broken[:7]}" in done.out
    assert words in done.out.partition(f"\nfirst bad commit: {bad}\n")[2]


def test_bisect_follows_a_cost_that_does_not_block_only_if_asked(make_repo, run, prepared_pairs):
    repo = make_repo(costing(gc_objects=100_000))
    bad = repo.commit(costing(gc_objects=150_000))
    repo.commit({"README": "Words"})
    command = "bisect", "main~2", "main", "-k", "area"
    plain = run(repo, *command)
    assert (plain.status, plain.err.count("Measuring"), "gc" in plain.out) == (1, 1, False)
    asked = run(repo, *command, "--cost", "GC")
    assert (asked.status, f"first bad commit: {bad}" in asked.out) == (0, True)
    absent = run(repo, *command, "--cost", "kernels")
    assert (absent.status, "not checked for kernels" in absent.out) == (2, True)


def test_bisect_names_a_commit_for_the_count_and_for_each_cost(make_repo, run):
    repo = make_repo(blocking("kernels", "gc", "waiting"))
    usual = {"kernel_count": 10, "gc_runs": 10, "waiting": 0}
    repo.commit(costing(**usual))
    kernels = repo.commit(costing(**usual | {"kernel_count": 20}))
    slower = repo.commit(costing(9, **usual | {"kernel_count": 20}))
    gc = repo.commit(costing(9, **usual | {"kernel_count": 22, "gc_runs": 40}))
    done = run(repo, "bisect", "main~3", "main", "-k", "area")
    named = [line.split()[-1] for line in done.out.splitlines() if line.startswith("first bad")]
    assert (done.status, named) == (0, [slower, kernels, gc])
    assert f"Another +2 lies in {kernels[:7]}..{gc[:7]}." in done.out
    assert "no clear rise in waiting: 0.00 s → 0.00 s" in done.out


@pytest.mark.parametrize(
    ("cost", "measure", "amounts"),
    [
        ("kernels", "kernel_count", [100, 102, 104, 106, 108]),
        ("child_cpu", "child_cpu", [10, 11.5, 13]),
    ],
)
def test_bisect_says_when_a_cost_rose_gradually(make_repo, run, cost, measure, amounts):
    repo = make_repo()
    first, *_ = [repo.commit(costing(**{measure: amount})) for amount in amounts]
    done = run(repo, "bisect", first, "main", "-k", "area", "--cost", cost)
    assert (done.status, "The increase is gradual" in done.out) == (1, True), done.out
    assert MEASURES[measure].label in done.out.partition("gradual")[2]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("memroy", 'Did you mean "memory"?'),
        ("objects_kept", "Give --cost memory"),
        ("", "Choose from graph_breaks, "),
    ],
)
def test_an_unknown_cost_is_refused_before_measuring(make_repo, run, prepared_pairs, name, words):
    done = run(make_repo(), "bisect", "main~1", "main", "-k", "area", "--cost", name)
    assert (done.status, words in done.err, prepared_pairs) == (2, True, []), done.err


def test_small_rises_in_a_blocking_cost_creep_until_the_anchor_accepts_them(make_repo, run):
    repo = make_repo(blocking("kernels") | costing(kernel_count=100, gc_runs=10))
    commits = [repo.commit(costing(kernel_count=n, gc_runs=10)) for n in (102, 104, 106)]
    warned = repo.commit(costing(0.6, kernel_count=106, gc_runs=30))
    done = run(repo, "history", "record", "main~4..main")
    assert "would have blocked 0 of 4" in done.out, done.err
    assert "runs of the collector (gc) 10 → 30 (+200.0%)" in done.out
    creep = done.out.partition("Creep: area has risen in kernels, 100 → 106 (+6.0%)")[2]
    assert [commit[:7] in creep for commit in (*commits, warned)] == [True, True, True, False]

    contents = Store(repo.path).contents()
    check = contents.record(commits[-1]).checks["area"]
    assert check.costs == {"kernel_count": RecordedCost(100, 106, "kernels", rose=True)}
    step = contents.record(warned).steps["area"]
    assert (step.clear, step.warnings, step.costs["gc_runs"].rose) == (True, ("gc",), True)

    table = [line.split() for line in run(repo, "history", "show").out.splitlines()]
    assert ["10", "→", "30", "(+200.0%)", warned[:7]] in [line[-5:] for line in table]
    assert f"+20  {warned[:7]}" in run(repo, "history", "show", "-k", "area").out

    repo.write(blocking("gc"))
    again = run(repo, "history", "record", "main~4..main").out
    assert f"would have blocked 1 of 4 commits: {warned[:7]}." in again
    assert ("risen in runs of the collector" in again, "risen in kernels" in again) == (True, False)

    run(repo, "history", "anchor")
    shown = run(repo, "history", "show", "-k", "area").out
    assert ("Creep:" in shown, "gc" in shown) == (False, False)


def test_a_cost_that_rose_under_a_breakage_belongs_to_that_range(make_repo, run):
    repo = make_repo(costing(kernel_count=10))
    good = repo.commit({"README": "Words"})
    repo.commit({"shapes.py": "def work(:\n"})
    repo.commit(costing(kernel_count=15))
    run(repo, "history", "record", "main~3..main")
    (rise,) = Store(repo.path).summary().benchmarks["area"].cost_rises
    assert (rise.base, rise.commits, rise.added) == (good, 2, {"kernel_count": 5})


def test_a_new_measure_is_recorded_and_bisected(make_repo, run, monkeypatch):
    monkeypatch.setitem(MEASURES, "open_files", Measure("memory", "open files", "files", 2))
    repo = make_repo(blocking("memory") | costing(open_files=3))
    bad = repo.commit(costing(open_files=9))
    assert "risen in open files (memory), 3 → 9" in run(repo, "history", "record").out
    assert f"first bad commit: {bad}" in run(repo, "bisect", "main~1", "main", "-k", "area").out
