"""What the bot writes about the history: the creep issue, and a few lines on a pull request."""

import glob
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from shlex import join
from urllib.parse import urlencode

from drcompile.config import Settings
from drcompile.models.history import CommitRef, LandedCommit, Record
from drcompile.models.history_summary import BenchmarkTrend, Landing, Rise, Summary
from drcompile.render import cost_totals
from drcompile.render.context import HistoryContext, RenderContext
from drcompile.render.markdown.fit import longest_that_fits
from drcompile.render.markdown.syntax import code, escape, escape_keeping_code, table
from drcompile.text import counted, some
from drcompile.trend.cost_creep import Standing, Standings, notable_costs

Benchmarks = Mapping[str, BenchmarkTrend]
Rises = list[tuple[str, Rise]]
"""The increase in each benchmark over one range of commits, largest first."""

_MAX_ROWS, _MAX_RISES, _MAX_COST_RISES = 100, 10, 5
_NOT_GATING_REASONS = {
    "flaky": "flaky",
    "quarantined": "quarantined by `unstable`",
    "broken": "broken",
}


def title(over_budget: Collection[str], not_gating: Collection[str]) -> str:
    """Write the creep issue's title. `creep_remark` searches for its words."""
    problems = [
        f"{counted(len(benchmarks), 'benchmark')} {problem}"
        for benchmarks, problem in (
            (over_budget, "over the creep budget"),
            (not_gating, "not gating"),
        )
        if benchmarks
    ]
    return f"Dr. Compile: {', '.join(problems) or 'all benchmarks are within the creep budget'}"


def duplicate(original: int | None) -> str:
    return f"Duplicate of #{original}"


def issue(
    summary: Summary,
    over_budget: Benchmarks,
    over_in_costs: Standings,
    not_gating: Benchmarks,
    settings: Settings,
    context: RenderContext,
    limit: int,
) -> str:
    """Write the creep issue's body in at most `limit` characters, leaving out the last rows."""
    if summary.tip is None:
        return "No commit has been recorded yet."
    as_of = f"As of {_dated(summary.tip, context)}, the newest recorded commit"
    if not over_budget and not over_in_costs and not not_gating:
        return f"✅ {as_of}, no benchmark is over its budget or has stopped gating for a week."

    def render(rows: int) -> str:
        parts = [f"{as_of}. This blocks no pull request."]
        parts += _creep_section(over_budget, settings, context, rows) if over_budget else []
        if over_in_costs:
            parts += _cost_creep_section(summary, over_in_costs, settings, context, rows)
        parts += [_how_to_accept(context)] if over_budget or over_in_costs else []
        parts += _not_gating_section(not_gating, context, rows) if not_gating else []
        parts.append(
            "The bot keeps this text up to date, and closes the issue when nothing is left. "
            "If you close it, it reopens only for another benchmark, or when creep reaches the "
            "next multiple of the budget."
        )
        return "\n\n".join(parts)

    return longest_that_fits(render, len, _MAX_ROWS, limit) or render(0)


def _creep_section(
    over_budget: Benchmarks, settings: Settings, context: RenderContext, rows: int
) -> list[str]:
    cells = [
        [
            code(name),
            f"**{benchmark.creep_percent:+.1f}%**"
            + ("" if benchmark.footing == benchmark.anchor else " †"),
            f"{settings.rules(name).creep_budget:g}%",
            _dated(benchmark.anchor, context),
        ]
        for name, benchmark in over_budget.items()
    ]
    parts = ["### Over budget", *_table(("Benchmark", "Creep", "Budget", "Anchor"), cells, rows)]
    if any(benchmark.footing != benchmark.anchor for benchmark in over_budget.values()):
        parts.append(
            "† The anchor can no longer be compared with the default branch, "
            "so this figure combines several measurements."
        )
    ranges = _by_range(over_budget)
    parts.append("### Largest increases")
    if largest := ranges[: min(rows, _MAX_RISES)]:
        parts.append(
            "\n".join(_rise(rank, rises, context) for rank, rises in enumerate(largest, 1))
        )
    else:
        parts.append("No single commit stands out from the noise: the increase was gradual.")
    if overrides := _overrides(ranges, context):
        header = ("Pull request", "Overridden by", "Reason", "Cost")
        parts += ["### Overrides that contributed", *_table(header, overrides, rows, left=True)]
    return parts


def _how_to_accept(context: RenderContext) -> str:
    accept = code(f'{context.mention} anchor "why it is worth it"')
    return (
        f"Worth it? A maintainer can comment {accept} here, to count creep from the "
        "newest recorded commit. Add `-k PATTERN` to select benchmarks."
    )


def _cost_creep_section(
    summary: Summary, over: Standings, settings: Settings, context: RenderContext, rows: int
) -> list[str]:
    items = [
        _cost_item(name, summary.benchmarks[name], cost, context, settings.rules(name).creep_budget)
        for name, costs in over.items()
        for cost in costs
    ]
    return ["### Other costs over budget", *_list(items, rows)]


def recorded_costs(
    record: Record, summary: Summary, settings: Settings, context: RenderContext
) -> str | None:
    """Describe the costs that a new record raised, and those that rose before, since the anchor."""
    new = [
        f"- {code(name)}: {', '.join(rises)}"
        for name, result in record.steps.items()
        if (rises := cost_totals.clear_rises(result))
    ]
    totals = [
        _cost_item(name, summary.benchmarks[name], cost, context)
        for name, costs in notable_costs(summary, settings).items()
        for cost in costs
    ]
    parts = []
    if new:
        parts += [f"### Up to {_commit(record.at.commit, context)}", *_list(new, _MAX_ROWS)]
    if totals:
        parts += ["### Since the anchor", *_list(totals, _MAX_ROWS)]
    return "\n\n".join(["## Other costs that rose", *parts]) if parts else None


def _cost_item(
    name: str,
    benchmark: BenchmarkTrend,
    cost: Standing,
    context: RenderContext,
    budget: float | None = None,
) -> str:
    """Write a list item with a cost's total, and below it the commits that added most."""
    lines = [
        f"- {code(name)}: {cost_totals.name_of(cost.measure)} "
        f"**{cost_totals.since_anchor(cost)}** since {_dated(benchmark.anchor, context)}"
        + ("" if budget is None else f", against a budget of {budget:g}%")
    ]
    for rise in cost.rises[:_MAX_COST_RISES]:
        size = cost_totals.added(rise.added[cost.name], cost.measure.unit)
        what, hints = _where(name, rise, context, "--cost", str(cost.measure.cost))
        hints += [
            f"{_commit(change.commit, context)} was overridden by {escape(override.by, 60)}: "
            f"{escape(override.reason, 200)}"
            for change in rise.changes
            if (override := change.override)
        ]
        lines += [f"  - {size}: {what}", *(f"    - {hint}" for hint in hints)]
    if not cost.rises:
        lines.append("  - No single commit stands out from the noise: the increase was gradual.")
    return "\n".join(lines)


def _list(items: Sequence[str], rows: int) -> list[str]:
    rest = [f"And {len(items) - rows:,} more."] if len(items) > rows else []
    return [*filter(None, ["\n".join(items[:rows])]), *rest]


def _by_range(over_budget: Benchmarks) -> list[Rises]:
    """Group the increases by their range of commits, largest first."""
    ranges: dict[tuple[str, str], Rises] = defaultdict(list)
    every = [(name, rise) for name, benchmark in over_budget.items() for rise in benchmark.rises]
    for name, rise in sorted(every, key=lambda item: -item[1].percent):
        ranges[rise.base, rise.at.commit].append((name, rise))
    return list(ranges.values())


def _where(
    name: str, rise: Landing, context: RenderContext, *options: str
) -> tuple[str, list[str]]:
    """Name the commit behind an increase, or else its range and the command that finds it."""
    if rise.commits == 1:
        own = [
            _landed_commit(change, context)
            for change in rise.changes
            if change.commit == rise.at.commit
        ]
        return own[0] if own else _commit(rise.at.commit, context), []
    url = f"{context.repo_url}/compare/{rise.base}...{rise.at.commit}"
    bisect = ["drcompile", "bisect", rise.base[:12], rise.at.commit[:12], "-k", glob.escape(name)]
    find_it = f"Find it: {code(join([*bisect, *options]), 1400)}"
    return f"somewhere in [{counted(rise.commits, 'commit')}]({url})", [find_it]


def _rise(rank: int, rises: Rises, context: RenderContext) -> str:
    name, rise = rises[0]
    what, lines = _where(name, rise, context)
    if cause := rise.cause:
        cause_link = context.location_link(rise.at.commit, cause.file, cause.line)
        lines.insert(0, f"Largest cause: {code(cause.function)}, {cause_link}")
    if len(rises) > 1:
        others = {other_name: other.percent for other_name, other in rises[1:]}
        lines.append(f"Also {_changes_by_benchmark(others)}")
    first = f"{rank}. **{rise.percent:+.2f}%** ± {rise.margin:.2f} in {code(name)}: {what}"
    return "\n".join([first, *(f"    - {line}" for line in lines)])


def _overrides(ranges: Sequence[Rises], context: RenderContext) -> list[list[str]]:
    rows_by_commit: dict[str, list[str]] = {}
    for rises in ranges:
        for change in (change for _, rise in rises for change in rise.changes):
            if (override := change.override) and change.commit not in rows_by_commit:
                measured = {name: rise.percent for name, rise in rises}
                among_others = rises[0][1].commits > 1
                if among_others and override.cost and measured.keys().isdisjoint(override.cost):
                    continue  # It was for another benchmark, and only landed in the same range.
                cost, shared = (
                    _changes_by_benchmark(override.cost or measured),
                    among_others and not override.cost,
                )
                rows_by_commit[change.commit] = [
                    _landed_commit(change, context),
                    escape(override.by, 60),
                    escape(override.reason, 200),
                    f"{cost}, with other commits" if shared else cost,
                ]
    return list(rows_by_commit.values())


def _not_gating_section(not_gating: Benchmarks, context: RenderContext, rows: int) -> list[str]:
    cells = [
        [
            code(name),
            _NOT_GATING_REASONS[benchmark.silence],
            _dated(benchmark.silent_since, context),
        ]
        for name, benchmark in not_gating.items()
        if benchmark.silence and benchmark.silent_since
    ]
    return [
        "### Not gating for a week or more",
        *_table(("Benchmark", "Why", "Since"), cells, rows, left=True),
        "A slowdown in these would not be blocked. Fix them, or remove them from the suite.",
    ]


def creep_remark(context: RenderContext) -> str | None:
    """Tell a pull request that the default branch is over its creep budget, if it is."""
    if not context.history or not (over_budget := context.history.creeping):
        return None
    search = urlencode({"q": 'is:issue in:title "Dr. Compile" budget'})
    sizes = _changes_by_benchmark(
        {name: benchmark.creep_percent for name, benchmark in over_budget.items()}
    )
    return (
        f"🐌 The default branch is [over its creep budget]({context.repo_url}/issues?{search}): "
        f"{sizes}. This PR did not cause that, and is not blocked by it."
    )


def breakages(names: Sequence[str], context: RenderContext) -> list[str]:
    """Say when each benchmark that fails on the merge base broke, and whether it is fixed.

    Benchmarks with the same answer share a paragraph.
    """
    by_sentence: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if context.history and (sentence := _breakage(name, context.history, context)):
            by_sentence[sentence].append(code(name, 100))
    return [f"{some(benchmarks)}: {sentence}" for sentence, benchmarks in by_sentence.items()]


def is_fixed(name: str, history: HistoryContext | None) -> bool:
    """Whether the history shows that a rebase would fix the benchmark."""
    if history is None or history.tip.commit not in history.ahead:
        return False
    if name in history.benchmarks:
        return not history.benchmarks[name].broken
    # A benchmark that was deleted, or a file that imports again, is no longer in the summary.
    return any(benchmark.last == history.tip for benchmark in history.benchmarks.values())


def _breakage(name: str, history: HistoryContext, context: RenderContext) -> str | None:
    newest = f"the newest recorded commit, {_dated(history.tip, context)}"
    if (benchmark := history.benchmarks.get(name)) is None:
        gone = f"**no longer fails** at {newest}. Rebase to get the fix."
        return gone if is_fixed(name, history) else None
    if benchmark.broken and benchmark.broken_since:
        since = _dated(benchmark.broken_since, context)
        return f"broken since {since}, and **not fixed** at {newest}."
    if history.tip.commit not in history.ahead:
        return f"worked at {newest}. No commit after this merge base is recorded."
    # This breakage may fall between two records, and then the recorded one is an earlier one.
    if benchmark.broken_since and benchmark.fixed_at and benchmark.fixed_at.commit in history.ahead:
        since, fixed = (
            _dated(commit, context) for commit in (benchmark.broken_since, benchmark.fixed_at)
        )
        return f"broken since {since}, and **fixed** as of {fixed}. Rebase to get the fix."
    return f"**works** at {newest}. Rebase to get the fix."


def usage(settings: Settings) -> str:
    """Explain the one command that the creep issue takes."""
    command = code(f'{settings.mention} anchor "why it is worth it"')
    return (
        f"This issue takes one command, from people with {settings.override_role} access: "
        f"{command}. It resets creep to zero at the newest recorded commit. Add a SHA to use "
        "another recorded commit, or `-k` and a name or glob to select benchmarks."
    )


def anchor_moved(
    before: Summary, after: Summary, settings: Settings, context: RenderContext
) -> str:
    """Confirm a move of the anchor, with the creep that it accepts."""
    moved = {
        name: (old, benchmark)
        for name, benchmark in after.benchmarks.items()
        if (old := before.benchmarks.get(name)) and old.anchor != benchmark.anchor
    }
    if not moved:
        return "The anchor is there already, or at a later commit."
    newest = max(
        (benchmark.anchor for _, benchmark in moved.values()), key=lambda commit: commit.position
    )
    accepted = {
        name: 100 * (new.anchor_level / old.anchor_level - 1) for name, (old, new) in moved.items()
    }
    costs = [
        f"{cost_totals.added(amount, cost.measure.unit)} in {cost_totals.name_of(cost.measure)} "
        f"of {code(name, 100)}"
        for name, found in notable_costs(before, settings).items()
        if name in moved
        for cost in found
        for left in [after.benchmarks[name].costs.get(cost.name)]
        if (amount := cost.total.added - (left.added if left else 0)) > 0
    ]
    return (
        f"Creep is now counted from {_dated(newest, context)}, in "
        f"{counted(len(moved), 'benchmark')}. That accepts {_changes_by_benchmark(accepted, 10)}."
        + (f" It also accepts {some(costs, 10)}." if costs else "")
    )


def anchor_stays(why: str) -> str:
    return f"The anchor was not moved. {escape_keeping_code(why)}"


def _changes_by_benchmark(percents: Mapping[str, float], most: int = 3) -> str:
    ranked = sorted(percents.items(), key=lambda item: -item[1])
    return some([f"{percent:+z.1f}% in {code(name, 100)}" for name, percent in ranked], most)


def _table(
    header: Sequence[str], cells: Sequence[Sequence[str]], rows: int, left: bool = False
) -> list[str]:
    rest = [f"And {len(cells) - rows:,} more."] if len(cells) > rows else []
    return [table(header, cells[:rows], left=left), *rest]


def _landed_commit(change: LandedCommit, context: RenderContext) -> str:
    subject = change.subject.removesuffix(f" (#{change.pull})")
    pull = f" (#{change.pull})" if change.pull else ""
    return f"{_commit(change.commit, context)} {escape(subject, 100)}{pull}"


def _commit(commit: str, context: RenderContext) -> str:
    return f"[`{commit[:7]}`]({context.repo_url}/commit/{commit})"


def _dated(commit: CommitRef, context: RenderContext) -> str:
    return f"{_commit(commit.commit, context)} ({commit.date:%Y-%m-%d})"
