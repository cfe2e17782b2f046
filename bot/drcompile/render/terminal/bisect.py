"""The output of `drcompile bisect`."""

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


def findings(bisection: Bisection) -> list[RenderableType]:
    """Show the commits that were tried, the one that caused the increase, and its causes."""
    name, bad = one_line(bisection.whole.name), bisection.commits[-1].commit
    span = f"{bisection.good[:7]} to {bad[:7]}, {counted(len(bisection.commits), 'commit')}"
    if bisection.whole.verdict == "unaffected":
        return [f"{name} runs nothing that changed from {span}."]
    if not bisection.rose:
        return [f"{name} has no significant increase: {_change(bisection.whole)} from {span}."]
    parts: list[RenderableType] = [f"{name} rose {_change(bisection.whole)} from {span}."]
    parts.append("Change from the good commit, at each commit that was tried:")
    for index, commit in enumerate(bisection.commits, 1):
        if index in bisection.skipped:
            parts.append(
                f"  {'skipped':>8}  {commit_line(commit)}: {one_line(bisection.skipped[index])}"
            )
        elif index in bisection.levels:
            parts.append(f"  {bisection.levels[index]:>+z7.2f}%  {commit_line(commit)}")
    if bisection.step is None:
        return [
            *parts,
            f"\nThe increase is gradual: no single commit adds "
            f"{bisection.smallest_step:.2f}% or more.",
            *_causes(bisection.whole, bad, "these commits"),
            "To measure every commit, run "
            f"`drcompile history record {bisection.good[:7]}..{bad[:7]}`.",
        ]
    *others, last = bisection.suspects
    if others:
        parts.append("\nThe increase is in one of these commits. Only the last can be measured:")
        parts += [f"  {commit_line(commit)}" for commit in bisection.suspects]
    else:
        parts += [f"\nfirst bad commit: {last.commit}", one_line(last.subject)]
    subject = "these commits" if others else "this commit"
    parts.append(f"{'They add' if others else 'It adds'} {_change(bisection.step)}.")
    return [*parts, *_causes(bisection.step, last.commit, subject), *_other_increases(bisection)]


def _change(row: Row) -> str:
    return " ".join(numbers.change(row))


def _causes(row: Row, head: str, subject: str) -> list[RenderableType]:
    paragraphs = cause_paragraphs([row], head, RenderContext(change=subject))
    return [prose(paragraphs)] if paragraphs else ["The profiles show no single cause."]


def _other_increases(bisection: Bisection) -> list[str]:
    """Mention the increase before and after the step, if it is a tenth of the total or more."""
    assert bisection.stretch is not None
    names = [bisection.good, *(commit.commit for commit in bisection.commits)]
    least = max(bisection.levels[len(bisection.commits)] / 10, 0.5)
    return [
        f"Another {rise(bisection.levels, (start, end)):+.2f}% lies in "
        f"{names[start][:7]}..{names[end][:7]}."
        for start, end in (
            (0, bisection.stretch[0]),
            (bisection.stretch[1], len(bisection.commits)),
        )
        if rise(bisection.levels, (start, end)) >= least
    ]
