"""Describing a graph break or a recompile from what torch says about it."""

from __future__ import annotations

import linecache
import re
from typing import TYPE_CHECKING

from . import source_stacks
from .source_stacks import SourceStack

if TYPE_CHECKING:
    from .protocol import Site

_HINT = re.compile(r"^\s*Hint: (.*)|\(HINT: (.*)\)", re.MULTILINE)
_LINK = re.compile(r"please visit: (https://\S+)")


def site(kind: str, reason: str, message: str, stack: SourceStack) -> Site:
    """`message` is torch's whole text. `stack` is used unless a recompile's names its guard."""
    if kind == "recompiles":
        stack = source_stacks.of_text(message) or stack
    hint, link = _HINT.search(message), _LINK.search(message)
    return {
        "kind": kind,
        "reason": _stable_reason(reason)[:200],
        "stack": [(f, line, linecache.getline(f, line).strip()[:200]) for f, line, _ in stack],
        "hint": (hint[1] or hint[2] or "")[:400] if hint else None,
        "link": link[1][:200] if link else None,
    }


def _stable_reason(reason: str) -> str:
    """Remove Dynamo's frame number, comments and addresses, which differ between processes."""
    line = re.sub(r"^!?[\d/]+: |\s+# .*|\s*\(HINT: .*", "", reason.strip().partition("\n")[0])
    line = re.sub(r"___check_type_id\((.*), \d+\), type=<class '(.*)'>", r"type(\1) is \2", line)
    return re.sub(r"(___check_\w+_id\(.*), \d+\)", r"\1)", line)
