"""The output of `drcompile bisect`."""

from rich.console import RenderableType

from drcompile.models.bisect_result import Bisection
from drcompile.models.report import Row
from drcompile.render import cost_totals, numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown.causes import cause_paragraphs
from drcompile.render.markdown.details import about_rows
from drcompile.render.terminal.compare import prose
from drcompile.render.terminal.history import commit_line
from drcompile.text import counted, one_line
from drcompile.trend.bisect_search import cost_change, rise
from drcompile.trend.measures import followed


def findings(bisections: list[Bisection]) -> list[RenderableType]:
    """Show each search: the commits that were tried, the one at fault, and the causes."""
    first = bisections[0]
    if all(each.whole.verdict == "unaffected" for each in bisections):
        return [f"{one_line(first.whole.name)} runs nothing that changed from {_span(first)}."]
    parts: list[RenderableType] = []
    for bisection in bisections:
        parts += [*_search(bisection), ""] if bisection.rose else [_no_search(bisection)]
    return parts[:-1] if bisections[-1].rose else parts


def _span(bisection: Bisection) -> str:
    bad, commits = bisection.commits[-1].commit, counted(len(bisection.commits), "commit")
    return f"{bisection.good[:7]} to {bad[:7]}, {commits}"


def _no_search(bisection: Bisection) -> str:
    whole, cost, span = bisection.whole, bisection.cost, _span(bisection)
    name = one_line(whole.name)
    if cost is None:
        what = "is within its threshold" if bisection.minor else "has no significant increase"
        return f"{name} {what}: {_change(bisection, whole)} from {span}."
    if bisection.unmeasured:
        return f"{name} was not checked for {cost}, since a run that measures it failed."
    amounts = whole.costs.get(cost)
    size = f": {numbers.amounts(amounts.base, amounts.head, amounts.unit)}" if amounts else ""
    return f"{name} has no clear rise in {cost}{size} from {span}."


def _search(bisection: Bisection) -> list[RenderableType]:
    name, bad = one_line(bisection.whole.name), bisection.commits[-1].commit
    what = f"in {cost_totals.name_of(followed()[bisection.measure])}, " if bisection.measure else ""
    parts: list[RenderableType] = [
        f"{name} rose {what}{_change(bisection, bisection.whole)} from {_span(bisection)}.",
        "Change from the good commit, at each commit that was tried:",
    ]
    levels = {index: _size(bisection, level) for index, level in bisection.levels.items()}
    width = max(8, *map(len, levels.values()))
    for index, commit in enumerate(bisection.commits, 1):
        if index in bisection.skipped:
            why = one_line(bisection.skipped[index])
            parts.append(f"  {'skipped':>{width}}  {commit_line(commit)}: {why}")
        elif index in levels:
            parts.append(f"  {levels[index]:>{width}}  {commit_line(commit)}")
    if bisection.step is None:
        return [
            *parts,
            f"\nThe increase is gradual: no single commit {_least(bisection)}.",
            *_causes(bisection, bisection.whole, bad, "these commits"),
            "To measure every commit, run "
            f"`drcompile history record {bisection.good[:7]}..{bad[:7]}`.",
        ]
    *others, last = bisection.suspects
    if others:
        parts.append("\nThe increase is in one of these commits. Only the last can be measured:")
        parts += [f"  {commit_line(commit)}" for commit in bisection.suspects]
    else:
        parts += [f"\nfirst bad commit: {last.commit}", one_line(last.subject)]
    subject, step = "these commits" if others else "this commit", bisection.step
    added = (
        _size(bisection, cost_change(step, bisection.measure))
        if bisection.measure
        else _change(bisection, step)
    )
    if bisection.measure and added[-1].isdigit():
        added += f" {followed()[bisection.measure].unit.replace('_', ' ')}"
    parts.append(f"{'They add' if others else 'It adds'} {added}.")
    return [*parts, *_causes(bisection, step, last.commit, subject), *_other_increases(bisection)]


def _change(bisection: Bisection, row: Row) -> str:
    if bisection.measure is None:
        return " ".join(numbers.change(row))
    amounts = row.costs[bisection.measure]
    return cost_totals.moved(amounts.base, amounts.head, amounts.unit)


def _size(bisection: Bisection, change: float) -> str:
    if bisection.measure is None:
        return f"{change:+z.2f}%"
    return cost_totals.added(change, followed()[bisection.measure].unit)


def _least(bisection: Bisection) -> str:
    if bisection.measure is None:
        return f"adds {bisection.smallest_step:.2f}% or more"
    share = bisection.smallest_step / bisection.levels[len(bisection.commits)]
    return f"clearly adds {share:.0%} of it or more"


def _causes(bisection: Bisection, row: Row, head: str, subject: str) -> list[RenderableType]:
    context = RenderContext(change=subject)
    if bisection.cost is None:
        paragraphs = cause_paragraphs([row], head, context)
        return [prose(paragraphs)] if paragraphs else ["The profiles show no single cause."]
    if bisection.cost in row.warnings:
        return [prose(about_rows([_only(row, bisection.cost)], head, context))]
    # Only a rise that warns is traced to its places.
    whole = about_rows([_only(bisection.whole, bisection.cost)], head, context)
    return ["That is too small to warn by itself. Over all the commits:", prose(whole)]


def _only(row: Row, cost: str) -> Row:
    """Reduce a row to the evidence for one cost."""
    return Row(
        name=row.name,
        metric=row.metric,
        verdict=row.verdict,
        threshold_percent=row.threshold_percent,
        work=[change for change in row.work if change.kind == cost],
        warnings=[each for each in row.warnings if each == cost],
        rises=[each for each in row.rises if each.cost == cost],
    )


def _other_increases(bisection: Bisection) -> list[str]:
    """Mention the increase before and after the step, if it is a tenth of the total or more."""
    assert bisection.stretch is not None
    levels, last = bisection.levels, len(bisection.commits)
    names = [bisection.good, *(commit.commit for commit in bisection.commits)]
    least = max(levels[last] / 10, 0 if bisection.measure else 0.5)
    lines = []
    for start, end in ((0, bisection.stretch[0]), (bisection.stretch[1], last)):
        change = levels[end] - levels[start] if bisection.measure else rise(levels, (start, end))
        if change >= least:
            where = f"{names[start][:7]}..{names[end][:7]}"
            lines.append(f"Another {_size(bisection, change)} lies in {where}.")
    return lines
