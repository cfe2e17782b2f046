"""What the bot says of trunk's record: the creep issue, and a few lines on a pull request."""

import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from shlex import join
from urllib.parse import urlencode

from drcompile.config import Settings
from drcompile.models.history import CommitRef, LandedCommit
from drcompile.models.history_summary import BenchmarkTrend, Rise, Summary
from drcompile.render.context import HistoryContext, RenderContext
from drcompile.render.markdown.fit import longest_that_fits
from drcompile.render.markdown.syntax import code, escape, escape_keeping_code, table
from drcompile.text import counted, some

Tracks = Mapping[str, BenchmarkTrend]
Rises = list[tuple[str, Rise]]
"""One range of commits, and what it added to each benchmark, largest first."""

_MOST_ROWS, _MOST_RISES = 100, 10
_SILENCES = {"flaky": "flaky", "quarantined": "quarantined by `unstable`", "broken": "broken"}


def title(over: Tracks, idle: Tracks) -> str:
    problems = [
        f"{counted(len(tracks), 'benchmark')} {problem}"
        for tracks, problem in ((over, "over the creep budget"), (idle, "not gating"))
        if tracks
    ]
    return f"Dr. Compile: {', '.join(problems) or 'all benchmarks are within the creep budget'}"


def duplicate(original: int | None) -> str:
    return f"Duplicate of #{original}"


def issue(
    summary: Summary,
    over: Tracks,
    idle: Tracks,
    settings: Settings,
    context: RenderContext,
    limit: int,
) -> str:
    """Within `limit` characters, by leaving out the rows that matter least."""
    if summary.tip is None:
        return "No commit has been recorded yet."
    as_of = f"As of {_dated(summary.tip, context)}, the newest recorded commit"
    if not over and not idle:
        return f"✅ {as_of}, no benchmark is over its budget or has stopped gating for a week."

    def worded(rows: int) -> str:
        parts = [f"{as_of}. This blocks no pull request."]
        parts += _creep(over, settings, context, rows) if over else []
        parts += _silence(idle, context, rows) if idle else []
        parts.append(
            "The bot keeps this text up to date, and closes the issue when nothing is left. "
            "If you close it, it reopens only for another benchmark, or when creep reaches the "
            "next multiple of the budget."
        )
        return "\n\n".join(parts)

    return longest_that_fits(worded, len, _MOST_ROWS, limit) or worded(0)


def _creep(over: Tracks, settings: Settings, context: RenderContext, rows: int) -> list[str]:
    cells = [
        [
            code(name),
            f"**{track.creep_percent:+.1f}%**{'' if track.footing == track.anchor else ' †'}",
            f"{settings.rules(name).creep_budget:g}%",
            _dated(track.anchor, context),
        ]
        for name, track in over.items()
    ]
    parts = ["### Over budget", *_table(("Benchmark", "Creep", "Budget", "Anchor"), cells, rows)]
    if any(track.footing != track.anchor for track in over.values()):
        parts.append(
            "† The anchor can no longer be compared with the default branch, "
            "so this figure combines several measurements."
        )
    ranges = _by_range(over)
    parts.append("### Largest increases")
    if largest := ranges[: min(rows, _MOST_RISES)]:
        parts.append("\n".join(_rise(n, each, context) for n, each in enumerate(largest, 1)))
    else:
        parts.append("No single commit stands out from the noise: the increase was gradual.")
    if overrides := _overrides(ranges, context):
        header = ("Pull request", "Overridden by", "Reason", "Cost")
        parts += ["### Overrides that contributed", *_table(header, overrides, rows, left=True)]
    accept = code(f'{context.mention} anchor "why it is worth it"')
    parts.append(
        f"Worth it? A maintainer can comment {accept} here, to count creep from the "
        "newest recorded commit. Add `-k PATTERN` to select benchmarks."
    )
    return parts


def _by_range(over: Tracks) -> list[Rises]:
    ranges: dict[tuple[str, str], Rises] = defaultdict(list)
    every = [(name, rise) for name, track in over.items() for rise in track.rises]
    for name, rise in sorted(every, key=lambda each: -each[1].percent):
        ranges[rise.base, rise.at.commit].append((name, rise))
    return list(ranges.values())


def _rise(place: int, rises: Rises, context: RenderContext) -> str:
    name, rise = rises[0]
    lines = []
    if rise.commits == 1:
        own = [_change(each, context) for each in rise.changes if each.commit == rise.at.commit]
        what = own[0] if own else _commit(rise.at.commit, context)
    else:
        url = f"{context.repo_url}/compare/{rise.base}...{rise.at.commit}"
        what = f"somewhere in [{counted(rise.commits, 'commit')}]({url})"
        bisect = [
            "drcompile",
            "bisect",
            rise.base[:12],
            rise.at.commit[:12],
            "-k",
            glob.escape(name),
        ]
        lines.append(f"Find it: {code(join(bisect), 1400)}")
    if cause := rise.cause:
        place_of_it = context.place(rise.at.commit, cause.file, cause.line)
        lines.insert(0, f"Largest cause: {code(cause.function)}, {place_of_it}")
    if len(rises) > 1:
        lines.append(f"Also {_sizes({other: each.percent for other, each in rises[1:]})}")
    first = f"{place}. **{rise.percent:+.2f}%** ± {rise.margin:.2f} in {code(name)}: {what}"
    return "\n".join([first, *(f"    - {line}" for line in lines)])


def _overrides(ranges: Sequence[Rises], context: RenderContext) -> list[list[str]]:
    found: dict[str, list[str]] = {}
    for rises in ranges:
        for change in (change for _, rise in rises for change in rise.changes):
            if (override := change.override) and change.commit not in found:
                measured = {name: rise.percent for name, rise in rises}
                among_others = rises[0][1].commits > 1
                if among_others and override.cost and measured.keys().isdisjoint(override.cost):
                    continue  # It was for another benchmark, and only landed in the same range.
                cost, shared = _sizes(override.cost or measured), among_others and not override.cost
                found[change.commit] = [
                    _change(change, context),
                    escape(override.by, 60),
                    escape(override.reason, 200),
                    f"{cost}, with other commits" if shared else cost,
                ]
    return list(found.values())


def _silence(idle: Tracks, context: RenderContext, rows: int) -> list[str]:
    cells = [
        [code(name), _SILENCES[track.silence], _dated(track.silent_since, context)]
        for name, track in idle.items()
        if track.silence and track.silent_since
    ]
    return [
        "### Not gating for a week or more",
        *_table(("Benchmark", "Why", "Since"), cells, rows, left=True),
        "A slowdown in these would not be blocked. Fix them, or remove them from the suite.",
    ]


def creep_remark(context: RenderContext) -> str | None:
    if not context.trunk or not (over := context.trunk.creeping):
        return None
    search = urlencode({"q": 'is:issue in:title "Dr. Compile" budget'})
    sizes = _sizes({name: track.creep_percent for name, track in over.items()})
    return (
        f"🐌 The default branch is [over its creep budget]({context.repo_url}/issues?{search}): "
        f"{sizes}. This PR did not cause that, and is not blocked by it."
    )


def breakages(names: Sequence[str], context: RenderContext) -> list[str]:
    """Of benchmarks that fail on the merge base. Those with one story share a paragraph."""
    stories: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if context.trunk and (story := _breakage(name, context.trunk, context)):
            stories[story].append(code(name, 100))
    return [f"{some(each)}: {story}" for story, each in stories.items()]


def is_fixed(name: str, trunk: HistoryContext | None) -> bool:
    if trunk is None or trunk.tip.commit not in trunk.ahead:
        return False
    if name in trunk.tracks:
        return not trunk.tracks[name].broken
    # Once it is deleted, or its file imports again, the record has no row of this name.
    return any(track.last == trunk.tip for track in trunk.tracks.values())


def _breakage(name: str, trunk: HistoryContext, context: RenderContext) -> str | None:
    newest = f"the newest recorded commit, {_dated(trunk.tip, context)}"
    if (track := trunk.tracks.get(name)) is None:
        gone = f"**no longer fails** at {newest}. Rebase to get the fix."
        return gone if is_fixed(name, trunk) else None
    if track.broken and track.broken_since:
        return f"broken since {_dated(track.broken_since, context)}, and **not fixed** at {newest}."
    if trunk.tip.commit not in trunk.ahead:
        return f"worked at {newest}. No commit after this merge base is recorded."
    # A spell can fall between two records, and then the one on record is an earlier one.
    if track.broken_since and track.fixed_at and track.fixed_at.commit in trunk.ahead:
        since, fixed = (_dated(mark, context) for mark in (track.broken_since, track.fixed_at))
        return f"broken since {since}, and **fixed** as of {fixed}. Rebase to get the fix."
    return f"**works** at {newest}. Rebase to get the fix."


def usage(settings: Settings) -> str:
    command = code(f'{settings.mention} anchor "why it is worth it"')
    return (
        f"This issue takes one command, from people with {settings.override_role} access: "
        f"{command}. It resets creep to zero at the newest recorded commit. Add a SHA to use "
        "another recorded commit, or `-k` and a name or glob to select benchmarks."
    )


def anchor_moved(before: Summary, after: Summary, context: RenderContext) -> str:
    moved = {
        name: (old, track)
        for name, track in after.benchmarks.items()
        if (old := before.benchmarks.get(name)) and old.anchor != track.anchor
    }
    if not moved:
        return "The anchor is there already, or at a later commit."
    newest = max((track.anchor for _, track in moved.values()), key=lambda mark: mark.position)
    accepted = {
        n: 100 * (new.anchor_level / old.anchor_level - 1) for n, (old, new) in moved.items()
    }
    return (
        f"Creep is now counted from {_dated(newest, context)}, in "
        f"{counted(len(moved), 'benchmark')}. That accepts {_sizes(accepted, 10)}."
    )


def anchor_stays(why: str) -> str:
    return f"The anchor was not moved. {escape_keeping_code(why)}"


def _sizes(percents: Mapping[str, float], most: int = 3) -> str:
    ranked = sorted(percents.items(), key=lambda each: -each[1])
    return some([f"{percent:+z.1f}% in {code(name, 100)}" for name, percent in ranked], most)


def _table(
    header: Sequence[str], cells: Sequence[Sequence[str]], rows: int, left: bool = False
) -> list[str]:
    rest = [f"And {len(cells) - rows:,} more."] if len(cells) > rows else []
    return [table(header, cells[:rows], left=left), *rest]


def _change(change: LandedCommit, context: RenderContext) -> str:
    subject = change.subject.removesuffix(f" (#{change.pull})")
    pull = f" (#{change.pull})" if change.pull else ""
    return f"{_commit(change.commit, context)} {escape(subject, 100)}{pull}"


def _commit(commit: str, context: RenderContext) -> str:
    return f"[`{commit[:7]}`]({context.repo_url}/commit/{commit})"


def _dated(mark: CommitRef, context: RenderContext) -> str:
    return f"{_commit(mark.commit, context)} ({mark.date:%Y-%m-%d})"
