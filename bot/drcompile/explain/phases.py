"""Splitting a change by the phase of the compiler that it falls in."""

from collections import defaultdict

from drcompile.explain.profile_diff import FunctionDiff, ProfileDiff
from drcompile.models.profile import ROOT

OUTSIDE = "outside the compiler"
# Each phase, in the compiler's order, and how it is entered: by the end of a file's path, and the
# start of a function's name. The innermost on a stack counts.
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


def phases(pair: ProfileDiff) -> dict[str, int]:
    """Head minus base for each phase that ran. Empty if the compiler never did."""
    entered = [_entered(function) for function in pair.functions]
    within: list[str] = []
    changes: dict[str, float] = defaultdict(float)
    for at, node in enumerate(pair.nodes):
        within.append(entered[node.function] or (OUTSIDE if at == ROOT else within[node.parent]))
        if node.own.base or node.own.head:
            changes[within[at]] += node.own.change
    if changes.keys() == {OUTSIDE}:
        return {}
    return {phase: round(changes[phase]) for phase in (*ENTRIES, OUTSIDE) if phase in changes}


def _entered(function: FunctionDiff) -> str | None:
    for phase, entries in ENTRIES.items():
        if any(function.file.endswith(f) and function.name.startswith(n) for f, n in entries):
            return phase
    return None
