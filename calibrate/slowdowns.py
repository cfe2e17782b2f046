"""Pull requests that slow torch down, each by a mistake of another kind."""

import ast
import textwrap
from dataclasses import dataclass

from calibrate.case import Case, Edit, replacing

PARTS = {
    "dynamo": "Dynamo",
    "autograd": "AOTAutograd",
    "inductor": "Inductor",
    "shapes": "Symbolic shapes",
}
"""The part of the compiler that each quick benchmark stands for."""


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


_POST_GRAD = "        post_grad_passes(gm, is_inference)\n"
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
        "shapes",
        "fx/experimental/symbolic_shapes",
        replacing("    @lru_cache(None)\n    def get_implications(", "    def get_implications("),
        "ShapeEnv.get_implications",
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
        "inductor",
        "_inductor/compile_fx:_recursive_post_grad_passes",
        "before = copy.deepcopy(gm)",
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
        "dynamo",
        "_dynamo/config",
        replacing("track_nodes_for_deduplication = False", "track_nodes_for_deduplication = True"),
        None,
        "GraphRegionTracker.track_node",
    ),
    _added(
        "work-in-a-hot-getter",
        "shapes",
        "fx/experimental/sym_node:SymNode.hint",
        'self._last_read = f"{self.pytype!r}: {self._hint!r}"',
    ),
    _added(
        "signature-per-call",
        "dynamo",
        "_dynamo/symbolic_convert:InliningInstructionTranslator.build_inline_tracer",
        "expected = inspect.signature(InliningInstructionTranslator.__init__)",
        "signature",
    ),
    _added(
        "sort-per-insert",
        "dynamo",
        "_guards:GuardsSet.add",
        "self.newest = sorted(self.inner, key=id)[-1:]",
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
        "_dynamo/output_graph:SubgraphTracer.create_proxy",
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

CASES = [Case(each.name, {each.file: each.edit}, (each.benchmark,)) for each in SLOWDOWNS]
