"""The part of the report comment that shows the pull requests below, and the stack's total."""

import math
from collections.abc import Mapping, Sequence

from drcompile.models.stack import Layer, LayerState, Stack
from drcompile.render.markdown.syntax import code, escape, table
from drcompile.text import counted

MAX_CHARACTERS = 12_000
CHECK_FAILS = "One of its other checks has a new failure"
_ICONS: dict[LayerState, str] = {"success": "✅", "failure": "❌", "error": "🚧", "pending": "⏳"}
_ENDED: dict[LayerState, str] = {"landed": "Merged", "closed": "Closed without merging"}
_MOST_TOTALS = 3


def section(stack: Stack, own: Mapping[str, float] | None) -> str:
    """Write the verdicts below a pull request. `own` has its changes, if it has a result."""
    if not stack.below:
        return ""
    rows = [[f"#{x.number}", code(x.head[:7]), _verdict(x)] for x in reversed(stack.below)]
    parts = [
        "### Stack\n\nThis PR is judged only on its own change. Below it:",
        table(("PR", "Commit", "Verdict"), rows, left=True),
    ]
    parent = stack.below[-1]
    if parent.state == "landed" and not stack.commits:
        parts.append(rebase_after(parent.number, stack.trunk))
    if waiting := [layer.changes for layer in stack.below if layer.state in _ICONS]:
        parts.append(_total([*waiting, own]))
    return "\n\n".join(parts)


def rebase_after(parent: int, trunk: str) -> str:
    return f"👉 #{parent} is merged. **Rebase** this PR on {code(trunk)}, and make that its base."


def _verdict(layer: Layer) -> str:
    if layer.state in _ENDED:
        return _ENDED[layer.state]
    return f"{_ICONS[layer.state]} {escape(layer.verdict, 100) or 'Not measured yet'}"


def _total(results: Sequence[Mapping[str, float] | None]) -> str:
    known = [changes for changes in results if changes is not None]
    if not known:
        return "The stack has no total yet, since none of its PRs has a result."
    totals = {
        name: 100 * (math.prod(1 + changes.get(name, 0) / 100 for changes in known) - 1)
        for name in {name for changes in known for name in changes}
    }
    largest = sorted(totals, key=lambda name: (-abs(totals[name]), name))[:_MOST_TOTALS]
    moved = ", ".join(f"{code(name, 100)} {totals[name]:+z.1f}%" for name in largest)
    missing = len(results) - len(known)
    caveat = f" That leaves out {counted(missing, 'PR')} with no result." if missing else ""
    return f"**Total** of the stack, with this PR: {moved or 'no benchmark moved'}.{caveat}"
