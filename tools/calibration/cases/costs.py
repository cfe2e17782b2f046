"""Pull requests that raise a cost other than instructions."""

from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.demo import torch_repository
from drcompile.models.costs import Cost
from tools.calibration.cases.case import Case, Edit, replacing
from tools.calibration.cases.harmless import importing
from tools.calibration.cases.slowdowns import starting

_LIBRARY = "pipeline.py"
_FILES = {
    "benchmarks/quick.py": "quick.py",
    "benchmarks/costs.py": "costs_suite.py.txt",
    _LIBRARY: "costs_library.py.txt",
}
_SETTINGS = Settings(suite=("benchmarks/*.py",), overlay=("torch",))


@dataclass(frozen=True)
class Rise:
    """An edit, the costs that it must raise, and a word that their evidence must have."""

    name: str
    costs: tuple[Cost, ...]
    benchmark: str
    file: str
    edit: Edit
    evidence: str = ""

    @property
    def case(self) -> Case:
        # Counting changes nothing about the costs that the probe reads.
        counted = {"startup", "growth", "cache_misses"}.issuperset(self.costs)
        edits, benchmarks = {self.file: self.edit}, (self.benchmark,)
        return Case(self.name, edits, benchmarks, _SETTINGS, probe_only=not counted)


def _in_torch(name: str, cost: Cost, benchmark: str, module: str, edit: Edit, word: str) -> Rise:
    return Rise(name, (cost,), benchmark, f"torch/{module}.py", edit, word)


def _step(name: str, costs: tuple[Cost, ...], benchmark: str, old: str, new: str) -> Rise:
    return Rise(name, costs, benchmark, _LIBRARY, replacing(old, new))


IN_TORCH = [
    _in_torch(
        "fusion-off",
        "kernels",
        "norms",
        "_inductor/scheduler",
        starting("Scheduler.fuse_nodes", "return nodes"),
        "cpp_fused",
    ),
    _in_torch(
        "process-id-in-the-key",
        "cache_misses",
        "restart",
        "_inductor/codecache",
        starting("FxGraphHashDetails.__init__", "self.worker = os.getpid()"),
        "`worker`",
    ),
    _in_torch(
        "headers-not-precompiled",
        "child_cpu",
        "inductor",
        "_inductor/codecache",
        lambda source: source.replace("config.cpp_cache_precompile_headers", "False"),
        "g++",
    ),
    _in_torch(
        "graph-kept-alive",
        "memory",
        "autograd",
        "_functorch/partitioners",
        starting(
            "min_cut_rematerialization_partition",
            'globals().setdefault("_seen", []).append(joint_module)',
        ),
        "torch/fx/",
    ),
    _in_torch(
        "full-collection",
        "gc",
        "dynamo",
        "_dynamo/convert_frame",
        replacing("gc.collect(1)", "gc.collect()"),
        "gc.collect()",
    ),
    _in_torch(
        "sleep-before-each-write",
        "waiting",
        "inductor",
        "_inductor/codecache",
        starting("write_atomic", "from time import sleep\nsleep(0.05)"),
        "sleep(0.05)",
    ),
    _in_torch(
        "eager-import",
        "startup",
        "dynamo",
        "_dynamo/output_graph",
        importing("scipy.stats"),
        "`scipy",
    ),
    _in_torch(
        "scan-for-each-node",
        "growth",
        "dynamo",
        "fx/graph",
        starting(
            "Graph.create_node",
            "assert not any(self._root in node.all_input_nodes for node in self.nodes)",
        ),
        "Graph.create_node",
    ),
]
_EXACT: tuple[Cost, ...] = ("kernels", "cache_misses", "memory", "gc")
STEPS = [
    _step("5%-more-graphs", _EXACT, "graphs", "GRAPHS = 20", "GRAPHS = 21"),
    _step("5%-larger-table", ("startup",), "lookups", "ROWS = 2_000_000", "ROWS = 2_100_000"),
    _step("5%-quadratic", ("growth",), "names", "CHECKED = 0", "CHECKED = 1"),
    _step("50%-more-builds", ("child_cpu",), "builds", "BUILDS = 2", "BUILDS = 3"),
    _step("50%-more-buffers", ("memory",), "buffers", "BUFFERS = 4", "BUFFERS = 6"),
    _step("50%-more-polls", ("waiting",), "polls", "POLLS = 4", "POLLS = 6"),
]
"""Rises of the smallest size that must be seen, in a library."""


def make_repository(folder: Path) -> Path:
    files = {path: Path(__file__).with_name(name).read_text() for path, name in _FILES.items()}
    return torch_repository(folder / "torch-source", files)
