"""Causes from real counts and real profiles, of benchmarks that need no torch."""

import json
import subprocess
import sys

import pytest

from tests.support.repos import SETTINGS, Repo, benchmark

pytestmark = pytest.mark.xdist_group("profiles")

BEFORE = """\
def label(i):
    return "-".join(str(part) for part in range(i % 7))

def describe(items):
    return ", ".join(sorted(label(i) for i in items))

def scale(i):
    return i * 3

def tidy():
    return [label(i).upper() for i in range(200)]

def report():
    pass

def work():
    total = sum(len(label(i)) + scale(i) for i in range(2000))
    for _ in range(1):
        tidy()
    report()
"""
AFTER = "# Every line moves.\n\n" + (
    BEFORE.replace("    pass", "    describe(range(600))")
    .replace("i * 3", "i * 3 + i // 7 - i % 5 + i * 9")
    .replace("range(1)", "range(2)")
)
COLD = """
    import sys
    from drcompile import benchmark
    import shapes

    @benchmark(metric="instruction_count", warmup=False)
    def cold():
        assert "_lsprof" not in sys.modules
        return lambda: [shapes.label(i) for i in range(500)]
"""
UNPROFILABLE = """
    import signal
    from drcompile import benchmark
    import shapes

    @benchmark(metric="instruction_count")
    def alarmed():
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        return lambda: [shapes.label(i) for i in range(500)]
"""


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    files = {"shapes.py": BEFORE, "benchmarks/alarmed.py": UNPROFILABLE, "benchmarks/cold.py": COLD}
    repo = Repo(tmp_path_factory.mktemp("profiles") / "project", files)
    repo.branch({"shapes.py": AFTER}, "slower")
    repo.branch({"shapes.py": AFTER.replace("    describe(range(600))", "    pass")}, "faster")
    return repo


def line_of(text):
    return next(number for number, line in enumerate(AFTER.split("\n"), 1) if text in line)


def test_a_regression_names_a_new_call_slower_calls_and_more_calls(repo, tmp_path):
    markdown, html = tmp_path / "comment.md", tmp_path / "report.html"
    result = repo.compare("main", "slower", "-k", "area", "--markdown", markdown, "--html", html)
    row = result.rows["area"]
    causes = {cause["function"]: cause for cause in row["causes"][:3]}
    assert (result.status, row["causes"][0]["function"]) == (1, "describe")
    assert {name: (c["kind"], c["base_calls"], c["head_calls"]) for name, c in causes.items()} == {
        "describe": ("new_call", 0, 1),
        "scale": ("dearer_calls", 2000, 2000),
        "tidy": ("more_calls", 1, 2),
    }
    total = sum(cause["instructions"] for cause in row["causes"])
    assert total == pytest.approx(row["head_count"] - row["base_count"], rel=0.2)
    assert (causes["scale"]["file"], causes["scale"]["line"]) == ("shapes.py", line_of("i // 7"))
    site = f"`report`, `shapes.py:{line_of('describe(range')}`, changed in this PR."
    assert f"`describe` (0 → 1 calls), called from {site}" in markdown.read_text()
    assert '["describe","shapes.py",' in html.read_text()


def explain(repo, folder, name):
    """Run `explain` with a wide threshold, so that two pairs of samples decide the verdict."""
    config, file = folder / "wide.toml", folder / "report.json"
    config.write_text(f'{SETTINGS}threshold = "50%"\n')
    result = repo.run("explain", "-k", name, "slower", "faster", "--config", config, "--json", file)
    return result, json.loads(file.read_text())["rows"][0]


@pytest.mark.long
def test_explain_works_on_a_benchmark_that_got_faster(repo, tmp_path):
    result, row = explain(repo, tmp_path, "area")
    first = row["causes"][0]
    assert (result.status, first["function"], first["kind"]) == (0, "describe", "gone")
    assert first["instructions"] == pytest.approx(row["head_count"] - row["base_count"], rel=0.2)
    assert "1 → 0 calls" in result.out


@pytest.mark.long
def test_a_failed_profile_is_reported_and_leaves_the_verdict_alone(repo, tmp_path):
    result, row = explain(repo, tmp_path, "alarmed")
    assert (row["verdict"], row["error"], row["causes"]) == ("unchanged", None, [])
    assert result.status == 2
    assert "Cannot explain alarmed. Its profile failed on base and head." in result.err


@pytest.mark.long
def test_the_profiler_imports_nothing_for_a_cold_benchmark(repo, tmp_path):
    result, _ = explain(repo, tmp_path, "cold")
    assert result.status == 0, result.err


INTERFERING = """
import itertools, signal, sys
from drcompile.worker.profiling import passes

for name, interfere in ("stacks", lambda: signal.alarm(0)), ("calls", lambda: sys.setprofile(None)):
    steps, jumped = itertools.count(), 0
    request = {"kind": name, "expected_count": 10**12}
    meter = passes.meter_for(request, {"kind": "hardware"}, lambda: next(steps) + jumped)
    with meter:
        pass
    print(meter.disturbed)
    with meter:
        interfere()
        jumped = 10**12
    print(meter.disturbed)
"""


def test_a_profile_detects_that_its_timer_or_hook_was_replaced():
    printed = subprocess.check_output([sys.executable, "-c", INTERFERING], text=True).split()
    # From Python 3.12, cProfile does not use the hook.
    assert printed == ["False", "True", "False", str(sys.version_info < (3, 12))]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Say which benchmark to explain"),
        (["-k", "area", "nowhere"], 'no commit "nowhere"'),
        (["-k", "area", "--html", "no/report.html"], "there is no folder no"),
    ],
)
def test_explain_refuses_bad_input(repo, args, message):
    result = repo.run("explain", *args)
    assert result.status == 2
    assert message in result.err


@pytest.mark.long
def test_explain_with_no_change_needs_no_library(tmp_path):
    alone = benchmark("lambda: sum(i * i for i in range(20_000))", imports="")
    result = Repo(tmp_path, {"benchmarks/plain.py": alone}).run("explain", "-k", "area")
    assert result.status == 0, result.err
    assert "No line of this project was found in what Dynamo traced" in result.out
