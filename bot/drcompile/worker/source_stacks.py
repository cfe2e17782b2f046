"""The lines of the compiled source that a tracer, a graph node or a guard stands for.

Nothing here imports torch, and nothing calls a method of torch's objects, since a profile's signal
handler may find them half built.
"""

from __future__ import annotations

import functools
import re
from typing import Any

Place = tuple[str, int, str]
"""A file, a line, and the name of the code that holds it."""
SourceStack = tuple[Place, ...]
"""A line that is being compiled, after its inlined callers."""

_PRINTED_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in (.*)$', re.MULTILINE)


def of_tracer(tracer: Any) -> SourceStack:
    """The line that Dynamo is tracing."""
    places = []
    while code := getattr(tracer, "f_code", None):
        # Before its first step, a tracer is at line -1.
        line = max(getattr(tracer, "lineno", None) or 0, code.co_firstlineno)
        places.append((code.co_filename, line, code.co_name))
        tracer = getattr(tracer, "parent", None)
    return tuple(reversed(places))


def of_summary(frames: Any) -> SourceStack:
    """Convert a `traceback.StackSummary`, which guards and graph breaks carry."""
    return tuple((frame.filename, max(frame.lineno or 0, 0), frame.name) for frame in frames or ())


@functools.lru_cache(maxsize=4096)
def of_text(text: str) -> SourceStack:
    """Parse a printed traceback."""
    return tuple((file, int(line), name) for file, line, name in _PRINTED_FRAME.findall(text))


def of_node(node: Any) -> SourceStack:
    """The line that made a node of an FX graph, or of Inductor's. Empty for any other object."""
    module = type(node).__module__
    if module == "torch.fx.node":
        return of_text(getattr(node, "meta", {}).get("stack_trace") or "")
    if module == "torch._inductor.scheduler":
        fields = getattr(node, "__dict__", {})
        return of_node(fields.get("node") or next(iter(fields.get("snodes") or ()), None))
    if module == "torch._inductor.ir":
        fields = getattr(node, "__dict__", {})
        origins = (fields.get("origin_node"), *(fields.get("origins") or ()))
        return next(filter(None, map(of_node, origins)), ())
    return ()
