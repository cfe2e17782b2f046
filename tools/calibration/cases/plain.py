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
_LIBRARY, _SUITE = "workloads.py", "benchmarks/plain.py"
_BENCHMARK = """

@benchmark(metric="instruction_count")
def {0}():
    return workloads.{0}
"""


def make_repository(folder: Path) -> Path:
    suite = "import workloads\nfrom drcompile import benchmark\n"
    suite += "".join(map(_BENCHMARK.format, WORKLOADS))
    files = {_LIBRARY: Path(__file__).with_name(_LIBRARY).read_text(), _SUITE: suite}
    return new_repository(folder / "plain", "Add the workloads", files)


def _cases(edits: Mapping[str, Edit]) -> list[Case]:
    return [
        Case(
            f"plain-{name}-at-{threshold}",
            {_LIBRARY: edit},
            WORKLOADS,
            Settings.model_validate({"suite": [_SUITE], "threshold": f"{threshold}%"}),
        )
        for threshold in THRESHOLDS
        for name, edit in edits.items()
    ]


HARMLESS = _cases(
    {
        "comments": lambda source: documented(commented(source)),
        "unused": lambda source: with_unused(moved("dicts")(source)),
        "import": importing("xml.dom.minidom"),
        "rename": renamed("users", "nodes_that_use_it"),
    }
)
STEPS = _cases({"step": replacing("SIZE = 10_000", "SIZE = 10_150")})
