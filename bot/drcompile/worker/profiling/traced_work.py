"""Counting exactly what each line of the compiled source makes Dynamo do. It needs no counter."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from torch.fx import GraphModule

from .. import source_stacks, torch_adapter
from ..patching import replaced
from ..source_stacks import SourceStack

if TYPE_CHECKING:
    from ..protocol import SourceRow

_STEP = "torch._dynamo.symbolic_convert:InstructionTranslatorBase.step"
_GRAPH = "torch._dynamo.output_graph:OutputGraph.call_user_compiler"
_GUARDS = "torch._dynamo.guards:CheckFunctionManager.__init__"


class TracedWork:
    """Counts the inlined calls, traced steps, graph nodes and guards of each source stack."""

    def __init__(self) -> None:
        self._counts: collections.Counter[tuple[SourceStack, str]] = collections.Counter()

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Install the hooks that this torch has, for the length of the block."""
        hooks = {_STEP: self._step, _GRAPH: self._graph, _GUARDS: self._guards}
        with contextlib.ExitStack() as stack:
            for hook, wrap in hooks.items():
                if target := torch_adapter.find_hook(hook):
                    stack.enter_context(replaced(*target, wrap(getattr(*target))))
            yield

    def rows(self) -> list[SourceRow]:
        return [(stack, kind, count) for (stack, kind), count in self._counts.items()]

    def _step(self, step: Any) -> Callable[..., object]:
        def counted(tracer: Any) -> object:
            # A comprehension or a lambda is part of the function around it.
            if tracer.instruction_pointer == 0 and not tracer.f_code.co_name.startswith("<"):
                self._counts[source_stacks.of_tracer(tracer), "calls"] += 1
            try:
                return step(tracer)
            finally:
                self._counts[source_stacks.of_tracer(tracer), "steps"] += 1

        return counted

    def _graph(self, compile_graph: Any) -> Callable[..., object]:
        def counted(output: Any, module: Any, *args: Any, **kwargs: Any) -> object:
            # The bodies of `cond`, `checkpoint` and the like are graphs inside the graph.
            graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
            for node in (node for graph in graphs for node in graph.nodes):
                if node.op.startswith("call_"):
                    self._counts[source_stacks.of_node(node), "nodes"] += 1
            return compile_graph(output, module, *args, **kwargs)

        return counted

    def _guards(self, build: Any) -> Callable[..., object]:
        def counted(manager: Any, code: Any, output_graph: Any, *args: Any, **kwargs: Any) -> Any:
            for guard in output_graph.guards:
                self._counts[source_stacks.of_summary(guard.user_stack), "guards"] += 1
            return build(manager, code, output_graph, *args, **kwargs)

        return counted
