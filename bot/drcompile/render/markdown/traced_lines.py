"""Describes what a line of the compiled source now does, in Markdown."""

from drcompile.models.report import Cause, CauseLine, TracedCall
from drcompile.render import numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown.syntax import code, escape
from drcompile.text import counted

MOST_LINES = 3
_STARTS = {"graph_breaks": "breaks the graph", "recompiles": "needs a guard that fails"}


def lines_of(cause: Cause, head: str | None, context: RenderContext) -> list[str]:
    """Write one phrase for each of a cause's main lines."""
    return [
        f"{_where(cause, line, head, context)} {what_it_does(line)} "
        f"({numbers.signed(line.instructions)})"
        for line in cause.lines[:MOST_LINES]
    ]


def what_it_does(line: CauseLine) -> str:
    """Say how a line's work differs, as in "traces `rearrange` twice more, with 3 more nodes"."""
    if line.starts:
        return _STARTS[line.starts]
    made = " and ".join(
        _more(n, noun) for n, noun in ((line.nodes, "node"), (line.guards, "guard")) if n
    )
    if line.calls:
        traces = f"traces {' and '.join(map(_call, line.calls[:2]))}"
        return f"{traces}, with {made}" if made else traces
    if made:
        return f"makes {made}"
    if line.steps:
        return f"traces {_more(line.steps, 'step')}"
    return f"is {'slower' if line.instructions > 0 else 'faster'} to compile"


def _where(cause: Cause, line: CauseLine, head: str | None, context: RenderContext) -> str:
    if line.line is None:
        return f"no longer compiling {code(line.source, 60)}"
    if line is cause.lines[0]:
        return context.location_link(head, cause.file, line.line)
    url = context.line_url(head, cause.file, line.line)
    return f"[line {line.line}]({url})" if url else f"line {line.line}"


def _call(call: TracedCall) -> str:
    name = code(call.function) + (f" ({escape(call.dependency, 60)})" if call.dependency else "")
    change = call.head - call.base
    times = {1: "once", 2: "twice"}.get(abs(change), f"{abs(change):,} times")
    return f"{name} {times} {'more' if change > 0 else 'less'}"


def _more(change: int, noun: str) -> str:
    return counted(abs(change), f"{'more' if change > 0 else 'fewer'} {noun}")
