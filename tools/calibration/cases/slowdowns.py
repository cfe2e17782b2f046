"""Pull requests that slow torch down, each by a mistake of another kind."""

import ast
import textwrap
from dataclasses import dataclass

from tools.calibration.cases.case import Case, Edit, replacing

PARTS = {
    "_dynamo/": "Dynamo",
    "_functorch/": "AOTAutograd",
    "_inductor/": "Inductor",
    "fx/experimental/sym": "Symbolic shapes",
}
"""The parts of the compiler that must each have a case, by the start of a module's path."""


@dataclass(frozen=True)
class Slowdown:
    name: str
    benchmark: str
    module: str
    edit: Edit
    edited: str | None
    """The function that the edit is in, if it is in one."""
    called: str | None = None
    """The function that the edit makes a new call to, if that is written in Python."""

    @property
    def file(self) -> str:
        return f"torch/{self.module}.py"

    @property
    def part(self) -> str:
        return next((PARTS[start] for start in PARTS if self.module.startswith(start)), "FX")


def starting(function: str, statements: str) -> Edit:
    """Put statements at the top of a function, given by its qualified name."""

    def edit(source: str) -> str:
        body = ast.parse(source).body
        for name in function.split("."):
            named = [node for node in body if getattr(node, "name", None) == name]
            if not named or not isinstance(named[-1], ast.FunctionDef | ast.ClassDef):
                raise ValueError(f"The cases are written for torch 2.13.0, which has {function}.")
            owner = named[-1]
            body = owner.body
        first = body[1 if ast.get_docstring(owner) else 0]
        lines = source.split("\n")
        lines.insert(first.lineno - 1, textwrap.indent(statements, " " * first.col_offset))
        return "\n".join(lines)

    return edit


def _added(
    name: str, benchmark: str, place: str, statements: str, called: str | None = None
) -> Slowdown:
    module, _, function = place.partition(":")
    return Slowdown(name, benchmark, module, starting(function, statements), function, called)


_REORDER = "    bw_module = reordering_to_mimic_autograd_engine(bw_module)\n"

SLOWDOWNS = [
    _added(
        "eager-log-line",
        "autograd",
        "fx/graph:Graph.eliminate_dead_code",
        'log.debug(f"Removing dead code from {self}")',
        "Graph.__str__",
    ),
    Slowdown(
        "cache-removed",
        "dynamo",
        "_dynamo/guards",
        replacing("@functools.cache\ndef uninteresting_files(", "def uninteresting_files("),
        "uninteresting_files",
    ),
    Slowdown(
        "list-for-a-set",
        "autograd",
        "fx/graph",
        replacing(
            "while candidate in self._used_names:", "while candidate in list(self._used_names):"
        ),
        "_Namespace.create_name",
    ),
    _added(
        "deep-copy",
        "autograd",
        "_functorch/partitioners:_extract_graph_with_inputs_outputs",
        "joint_before = copy.deepcopy(joint_graph)",
        "deepcopy",
    ),
    Slowdown(
        "pass-run-twice",
        "autograd",
        "_functorch/partitioners",
        replacing(f"\n{_REORDER}", f"\n{_REORDER * 2}"),
        "min_cut_rematerialization_partition",
        "reordering_to_mimic_autograd_engine",
    ),
    _added(
        "stack-per-node",
        "inductor",
        "_inductor/graph:GraphLowering.run_node",
        'import traceback\nn.meta["lowered_from"] = traceback.extract_stack()',
        "extract_stack",
    ),
    Slowdown(
        "flipped-default",
        "autograd",
        "_dynamo/config",
        replacing("track_nodes_for_deduplication = False", "track_nodes_for_deduplication = True"),
        None,
        "GraphRegionTracker.track_node",
    ),
    _added(
        "work-in-a-hot-getter",
        "shapes",
        "fx/experimental/sym_node:SymNode.hint",
        'self._last_read = f"{self.pytype!r} in {self.shape_env!r}: {self._hint!r}"',
    ),
    _added(
        "signature-per-call",
        "dynamo",
        "_dynamo/variables/builder:VariableBuilder.__call__",
        "expected = inspect.signature(self._wrap)",
        "signature",
    ),
    _added(
        "sort-per-insert",
        "dynamo",
        "_dynamo/side_effects:SideEffects._track_obj",
        "self.keepalive.sort(key=lambda each: id(each))",
    ),
    _added(
        "lint-per-node",
        "inductor",
        "_inductor/graph:GraphLowering.run_node",
        "n.graph.lint()",
        "Graph.lint",
    ),
    _added(
        "failing-import",
        "dynamo",
        "_dynamo/symbolic_convert:InstructionTranslatorBase.call_function",
        "try:\n    import torch._dynamo.tracing_plugins\nexcept ImportError:\n    pass",
        "_find_and_load",
    ),
    _added(
        "check-on-every-use",
        "shapes",
        "fx/experimental/sym_node:SymNode.maybe_as_int",
        "assert all(symbol.is_Symbol for symbol in self._expr.free_symbols)",
        "Basic.free_symbols",
    ),
]

# Skipping is on, so that a slowdown which it hid would show as not blocked.
CASES = [
    Case(each.name, {each.file: each.edit}, (each.benchmark,), may_skip=True) for each in SLOWDOWNS
]
