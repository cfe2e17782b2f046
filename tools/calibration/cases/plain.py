"""Pull requests to a library of plain Python, each measured at every threshold."""

from collections.abc import Mapping
from pathlib import Path

from drcompile.config import Settings
from drcompile.demo import new_repository
from tools.calibration.cases.case import THRESHOLDS, Case, Edit, replacing
from tools.calibration.cases.harmless import (
    commented,
    documented,
    importing,
    moved,
    renamed,
    with_unused,
)

WORKLOADS = (
    *("dicts", "strings", "object_sets", "regexes", "json_text"),
    *("big_lists", "tight_loop", "events", "syntax_trees", "fractions"),
)
LIBRARY, _SUITE, _TESTS = "workloads.py", "benchmarks/plain.py", "tests/test_plain.py"
_BENCHMARK = """

@benchmark(metric="instruction_count")
def {0}():
    return workloads.{0}
"""
_TEST = """

def test_{0}(benchmark):
    benchmark(workloads.{0})
"""


def library_source() -> str:
    return Path(__file__).with_name(LIBRARY).read_text()


def make_repository(folder: Path) -> Path:
    suite = "import workloads\nfrom drcompile import benchmark\n"
    suite += "".join(map(_BENCHMARK.format, WORKLOADS))
    tests = "import workloads\n" + "".join(map(_TEST.format, WORKLOADS))
    files = {LIBRARY: library_source(), _SUITE: suite, _TESTS: tests}
    return new_repository(folder / "plain", "Add the workloads", files)


def _cases(edits: Mapping[str, Edit]) -> list[Case]:
    return [
        Case(
            f"plain-{name}-at-{threshold}",
            {LIBRARY: edit},
            WORKLOADS,
            Settings.model_validate({"suite": [_SUITE], "threshold": f"{threshold}%"}),
        )
        for threshold in THRESHOLDS
        for name, edit in edits.items()
    ]


def _pytest_cases(edits: Mapping[str, Edit]) -> list[Case]:
    values = {"suite": [f"pytest:{_TESTS}"], "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}}
    names, settings = tuple(f"test_{name}" for name in WORKLOADS), Settings.model_validate(values)
    return [Case(f"pytest-{x}", {LIBRARY: edit}, names, settings) for x, edit in edits.items()]


_HARMLESS: Mapping[str, Edit] = {
    "comments": lambda source: documented(commented(source)),
    "unused": lambda source: with_unused(moved("dicts")(source)),
    "import": importing("xml.dom.minidom"),
    "rename": renamed("users", "nodes_that_use_it"),
}
_STEPS = {"step": replacing("SIZE = 10_000", "SIZE = 10_150")}
HARMLESS, STEPS = _cases(_HARMLESS), _cases(_STEPS)
PYTEST_HARMLESS, PYTEST_STEPS = _pytest_cases(_HARMLESS), _pytest_cases(_STEPS)
