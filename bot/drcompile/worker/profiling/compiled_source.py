"""Telling from the compiler's Python stack which line of the compiled source it is working on."""

from __future__ import annotations

from types import CodeType, FrameType

from .. import source_stacks
from ..source_stacks import SourceStack

# Functions that decide what the frames inside them work on, by file and name.
_TRACING, _ONE_GUARD, _GRAPH, _GUARDS = "<tracing>", "<one guard>", "<graph>", "<guards>"
_STAGES = {
    ("_dynamo/symbolic_convert.py", "step"): _TRACING,
    ("_dynamo/output_graph.py", "compile_subgraph"): _GRAPH,
    ("_guards.py", "create"): _ONE_GUARD,
    ("_dynamo/guards.py", "build_guards"): _GUARDS,
    ("_dynamo/guards.py", "compile_check_fn"): _GUARDS,
}
_GRAPH_COMPILERS = ("fx/", "_functorch/", "_inductor/")
# Only arguments, since a loop's variable still holds the last node after the loop.
_NODE_ARGUMENTS = ("n", "node", "snode", "node1")


class SourceFinder:
    """Finds the source behind a sampled stack. It reads the frames' variables, with no hook."""

    def __init__(self) -> None:
        # By id, which is faster to hash. Holding the code keeps the id from being used again.
        self._roles: dict[int, tuple[CodeType, str | None]] = {}

    def find(self, frame: FrameType | None) -> tuple[SourceStack, bool]:
        """Return the source, and whether the work is on guards.

        The source is empty for work on a whole graph, or on all guards.
        """
        holders = []
        while frame:
            code = frame.f_code
            if id(code) not in self._roles:
                self._roles[id(code)] = code, role_of(code)
            role = self._roles[id(code)][1]
            if role == _TRACING:
                return source_stacks.of_tracer(frame.f_locals.get("self")), False
            if role == _ONE_GUARD:
                return source_stacks.of_summary(frame.f_locals["self"].user_stack), True
            if role == _GUARDS:
                return (), True
            if role == _GRAPH:
                break
            if role:
                holders.append((frame, role))
            frame = frame.f_back
        # Outermost first, since the inner functions also visit a node's inputs.
        for holder, argument in reversed(holders):
            if source := source_stacks.of_node(holder.f_locals.get(argument)):
                return source, False
        return (), False


def role_of(code: CodeType) -> str | None:
    """One of the stages, or the name of the argument that may hold a graph node, or None."""
    _, in_torch, file = code.co_filename.rpartition("/torch/")
    if not in_torch:
        return None
    arguments = code.co_varnames[: code.co_argcount]
    if file == "_dynamo/guards.py" and code.co_name == "__init__" and "output_graph" in arguments:
        return _GUARDS
    if stage := _STAGES.get((file, code.co_name)):
        return stage
    if file.startswith(_GRAPH_COMPILERS):
        for name in _NODE_ARGUMENTS:
            if name in arguments:
                return name
    return "self" if file == "_inductor/scheduler.py" and "self" in arguments else None
