"""Splits a change by compiler phase."""

from collections import defaultdict

from drcompile.explain.profile_diff import FunctionDiff, ProfileDiff
from drcompile.models.profile import ROOT

OUTSIDE = "outside the compiler"
# The phases in the compiler's order, and the functions that enter each, as (suffix of the file's
# path, prefix of the function's name). A stack belongs to its innermost phase.
ENTRIES = {
    "Dynamo tracing": [
        ("torch/_dynamo/convert_frame.py", "_compile"),
        ("torch/_dynamo/symbolic_convert.py", ""),
        ("torch/export/_trace.py", ""),
    ],
    "guards": [
        ("torch/_dynamo/guards.py", "CheckFunctionManager."),
        ("<native>", "RootGuardManager."),
    ],
    "AOTAutograd": [
        ("torch/_functorch/aot_autograd.py", ""),
        ("torch/_functorch/_aot_autograd/graph_compile.py", ""),
    ],
    "partitioner": [
        ("torch/_functorch/partitioners.py", "min_cut_rematerialization_partition"),
        ("torch/_functorch/partitioners.py", "default_partition"),
    ],
    "Inductor passes and caches": [("torch/_inductor/compile_fx.py", "")],
    "Inductor lowering": [("torch/_inductor/graph.py", "GraphLowering.run")],
    "Inductor scheduling": [("torch/_inductor/scheduler.py", "Scheduler.__init__")],
    "Inductor code generation": [
        ("torch/_inductor/graph.py", "GraphLowering.codegen"),
        ("torch/_inductor/graph.py", "GraphLowering.compile_to_module"),
    ],
}


def phases(diff: ProfileDiff) -> dict[str, int]:
    """Return head minus base for each phase that ran, or nothing if the compiler never ran."""
    entered = [_phase_entered_by(function) for function in diff.functions]
    phase_by_node: list[str] = []
    changes: dict[str, float] = defaultdict(float)
    for index, node in enumerate(diff.nodes):
        phase_by_node.append(
            entered[node.function] or (OUTSIDE if index == ROOT else phase_by_node[node.parent])
        )
        if node.own.base or node.own.head:
            changes[phase_by_node[index]] += node.own.change
    if changes.keys() == {OUTSIDE}:
        return {}
    return {phase: round(changes[phase]) for phase in (*ENTRIES, OUTSIDE) if phase in changes}


def _phase_entered_by(function: FunctionDiff) -> str | None:
    for phase, entries in ENTRIES.items():
        if any(
            function.file.endswith(file) and function.name.startswith(name)
            for file, name in entries
        ):
            return phase
    return None
