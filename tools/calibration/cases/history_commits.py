"""Thirty commits to torch's source, of which a few slow Dynamo down and one breaks it."""

from dataclasses import dataclass
from typing import Literal

from tools.calibration.cases.case import Edit, replacing
from tools.calibration.cases.harmless import (
    commented,
    documented,
    importing,
    moved,
    renamed,
    with_unused,
)
from tools.calibration.cases.slowdowns import starting

NAME = "dynamo"
FILES = {
    "pyproject.toml": '[tool.drcompile]\nsuite = ["benchmarks/*.py"]\noverlay = ["torch"]\n',
    "benchmarks/small.py": f"""\
import torch
from drcompile import benchmark


@benchmark(warmup={{"layers": 2}})
def {NAME}(layers=10):
    blocks = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()) for _ in range(layers)]
    model = torch.compile(torch.nn.Sequential(*blocks), backend="eager", fullgraph=True)
    return lambda: model(torch.ones(8))
""",
}

Kind = Literal["harmless", "small", "step", "broken"]


@dataclass(frozen=True)
class Commit:
    kind: Kind
    subject: str
    module: str
    edit: Edit

    @property
    def file(self) -> str:
        return f"torch/{self.module}.py"


def _harmless(subject: str, module: str, edit: Edit) -> Commit:
    return Commit("harmless", subject, module, edit)


def _slower(kind: Kind, subject: str, place: str, statements: str) -> Commit:
    module, _, function = place.partition(":")
    return Commit(kind, subject, module, starting(function, statements))


_TRACER, _BUILDER = "_dynamo/symbolic_convert", "_dynamo/variables/builder"
_OUTPUT, _BYTECODE = "_dynamo/output_graph", "_dynamo/bytecode_transformation"
_MISSPELT = "collections_abc"

# Sized for torch 2.13.0 and the benchmark above, which counts about 510 M instructions.
_SMALL = [
    _slower(
        "small",
        "Keep the graph for debugging",
        f"{_OUTPUT}:OutputGraph.compile_and_call_fx_graph",
        "self._graph_before = copy.deepcopy(self.graph)",
    ),
    _slower(
        "small",
        "Log each step of the tracer",
        f"{_TRACER}:InstructionTranslatorBase.step",
        'log.debug(f"Stepping in {self.f_code!r}")',
    ),
    _slower(
        "small",
        "Keep tracked objects in order",
        "_dynamo/side_effects:SideEffects._track_obj",
        "self.keepalive.sort(key=lambda each: id(each))",
    ),
    _slower(
        "small",
        "Keep the graph's unused arguments",
        f"{_OUTPUT}:OutputGraph.remove_unused_graphargs",
        "self._graph_with_arguments = copy.deepcopy(self.graph)",
    ),
    _slower(
        "small",
        "Log each source that is wrapped",
        f"{_BUILDER}:VariableBuilder.__call__",
        'log.debug(f"Wrapping {self.source!r}")',
    ),
]
_STEP = _slower(
    "step",
    "Log each guard",
    "_guards:GuardsSet.add",
    'log.debug(f"Adding {guard.create_fn!r} on {guard.originating_source!r}")',
)

COMMITS = [
    _harmless("Comment the tracer", _TRACER, commented),
    _harmless("Rename a local", "fx/graph", renamed("removed_nodes", "names_of_dead_nodes")),
    _SMALL[0],
    _harmless("Add a helper to guards", "_dynamo/guards", with_unused),
    _harmless("Import statistics", _OUTPUT, importing("statistics")),
    _harmless("Document fake tensors", "_subclasses/fake_tensor", documented),
    _SMALL[1],
    _harmless("Move proxy_args_kwargs", "_dynamo/utils", moved("proxy_args_kwargs")),
    _harmless("Add a helper to pytree", "utils/_pytree", with_unused),
    _harmless("Rename a logger", _TRACER, renamed("trace_call_log", "call_log")),
    _harmless("Comment symbolic shapes", "fx/experimental/symbolic_shapes", commented),
    _SMALL[2],
    _harmless("Import ftplib", "fx/node", importing("ftplib")),
    _harmless("Move update_offsets", _BYTECODE, moved("update_offsets")),
    # In the middle, where a bisection looks first.
    Commit("broken", "Import the abstract collections", _OUTPUT, importing(_MISSPELT)),
    _harmless("Fix an import", _OUTPUT, replacing(_MISSPELT, "collections.abc")),
    _harmless("Comment the guards", "_dynamo/guards", commented),
    _SMALL[3],
    _harmless("Rename an attribute", "fx/graph", renamed("_base_count", "_uses_of_each_base")),
    _harmless("Import minidom", _BUILDER, importing("xml.dom.minidom")),
    _harmless("Document the sources", "_dynamo/source", documented),
    _STEP,
    _harmless("Add a helper to proxy tensors", "fx/experimental/proxy_tensor", with_unused),
    _harmless("Comment the variable builder", _BUILDER, commented),
    _harmless("Document the graph", "fx/graph", documented),
    _SMALL[4],
    _harmless("Add a helper to side effects", "_dynamo/side_effects", with_unused),
    _harmless("Comment the frame converter", "_dynamo/convert_frame", commented),
    _harmless("Document the trace rules", "_dynamo/trace_rules", documented),
    _harmless("Add a helper to the nodes", "fx/node", with_unused),
]
