"""What `drcompile bisect` says."""

from rich.console import RenderableType

from drcompile.models.bisect_result import Bisection
from drcompile.models.report import Row
from drcompile.render import numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown.causes import cause_paragraphs
from drcompile.render.terminal.compare import prose
from drcompile.render.terminal.history import commit_line
from drcompile.text import counted, one_line
from drcompile.trend.bisect_search import rise


def findings(found: Bisection) -> list[RenderableType]:
    name, bad = one_line(found.whole.name), found.commits[-1].commit
    span = f"{found.good[:7]} to {bad[:7]}, {counted(len(found.commits), 'commit')}"
    if not found.rose:
        return [f"{name} has no significant increase: {_change(found.whole)} from {span}."]
    parts: list[RenderableType] = [f"{name} rose {_change(found.whole)} from {span}."]
    parts.append("Change from the good commit, at each commit that was tried:")
    for at, commit in enumerate(found.commits, 1):
        if at in found.skipped:
            parts.append(f"  {'skipped':>8}  {commit_line(commit)}: {one_line(found.skipped[at])}")
        elif at in found.levels:
            parts.append(f"  {found.levels[at]:>+z7.2f}%  {commit_line(commit)}")
    if found.step is None:
        return [
            *parts,
            f"\nThe increase is gradual: no single commit adds {found.smallest_step:.2f}% or more.",
            *_causes(found.whole, bad, "these commits"),
            f"To measure every commit, run `drcompile history record {found.good[:7]}..{bad[:7]}`.",
        ]
    *others, last = found.suspects
    if others:
        parts.append("\nThe increase is in one of these commits. Only the last can be measured:")
        parts += [f"  {commit_line(each)}" for each in found.suspects]
    else:
        parts += [f"\nfirst bad commit: {last.commit}", one_line(last.subject)]
    who = "these commits" if others else "this commit"
    parts.append(f"{'They add' if others else 'It adds'} {_change(found.step)}.")
    return [*parts, *_causes(found.step, last.commit, who), *_rest(found)]


def _change(row: Row) -> str:
    return " ".join(numbers.change(row))


def _causes(row: Row, head: str, who: str) -> list[RenderableType]:
    paragraphs = cause_paragraphs([row], head, RenderContext(change=who))
    return [prose(paragraphs)] if paragraphs else ["The profiles show no single cause."]


def _rest(found: Bisection) -> list[str]:
    """What came before the step, and after it, where that is a tenth of the rise or more."""
    assert found.stretch is not None
    names = [found.good, *(each.commit for each in found.commits)]
    least = max(found.levels[len(found.commits)] / 10, 0.5)
    return [
        f"Another {rise(found.levels, (start, end)):+.2f}% lies in "
        f"{names[start][:7]}..{names[end][:7]}."
        for start, end in ((0, found.stretch[0]), (found.stretch[1], len(found.commits)))
        if rise(found.levels, (start, end)) >= least
    ]
