"""The comment on a pull request, in the style of PyTorch's Dr. CI."""

import functools
import glob
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from drcompile.models.measurements import Environment
from drcompile.models.report import BLOCKING, Outcome, Report, Row, Verdict
from drcompile.render import numbers
from drcompile.render.context import RenderContext
from drcompile.render.markdown import details, history, reach
from drcompile.render.markdown.fit import longest_that_fits
from drcompile.render.markdown.headline import headline
from drcompile.render.markdown.syntax import code, escape, folded, table
from drcompile.render.totals import Totals, totals_of
from drcompile.text import counted

_SECTIONS: dict[Verdict, tuple[str, str]] = {
    "regression": ("NEW REGRESSION", "confirmed in new processes"),
    "failure": ("NEW FAILURE", "failed on head twice, in separate processes"),
    "changed": ("CHANGED", "cannot be compared with the merge base"),
    "flaky": ("FLAKY", "the samples are too noisy for a verdict"),
    "broken_trunk": ("BROKEN TRUNK", "fails on the merge base too"),
    "fixed": ("FIXED", "fails on the merge base, and works here"),
    "unstable": ("UNSTABLE", "would block, but is quarantined"),
    "new": ("NEW", "runs only on head"),
    "removed": ("REMOVED", "deleted by this PR"),
    "improvement": ("IMPROVEMENT", "confirmed in new processes"),
    "unchanged": ("UNCHANGED", "within the threshold"),
    "not_counted": ("NOT COUNTED", "the change may affect these"),
    "unaffected": ("UNAFFECTED", "the change cannot reach these"),
    "skipped": ("SKIPPED", "cannot run on this machine"),
}
# These are folded under a plain title, and what is notable about their rows is shown above.
_ORDINARY: tuple[Verdict, ...] = ("unchanged", "not_counted", "unaffected")
_REBASE = "👉 **Rebase** once the base branch has a fix, and these will be checked again."
_SAME_COMMIT = (
    "Head and the merge base are the same commit, so no change was measured. The arguments may be "
    "swapped: the base comes first, and then the head that has the change."
)
_NONE_CHECKED = "No benchmark was checked, so a slowdown would have been missed. See why below."
_NOT_COUNTED = "No instructions were counted, so a slowdown may have been missed."
_UNAFFECTED = (
    "An unaffected benchmark was run on both sides and used nothing that changed, so it was not "
    "counted."
)
_COLUMNS = ("Benchmark", "Base (instr.)", "Head (instr.)", "Change", "Threshold", "Samples")
# No row takes fewer characters than this.
_SHORTEST_ROW = 6


@dataclass(frozen=True)
class Results:
    """The Markdown above and below the line of advice.

    The two are kept apart because the advice can change while the results stay the same.
    """

    above: str
    below: str

    def text(self, advice: str | None = None) -> str:
        """Join the results around the advice."""
        return _joined([self.above, advice, self.below]) + "\n"


def comment(report: Report, context: RenderContext, limit: int | None = None) -> str:
    """Write the headline and the body, in at most `limit` characters."""
    top = f"## {headline(report, context)}\n\n"
    return top + body(report, context, None if limit is None else limit - len(top))


def body(report: Report, context: RenderContext, limit: int | None = None) -> str:
    """Write the comment below its headline, in at most `limit` characters."""
    advice = advice_of(report.outcome, totals_of(report), context)
    if limit is None:
        return results(report, context).text(advice)
    room = limit - (len(f"{advice}\n\n") if advice else 0)
    return results(report, context, room).text(advice)[: max(limit, 0)]


def results(report: Report, context: RenderContext, limit: int | None = None) -> Results:
    """Write the results in at most `limit` characters, leaving out the least important rows."""
    render = functools.partial(_results, report, context)
    if limit is None:
        return render(len(report.rows))
    # Capping the rows first means that a huge report is never rendered in full.
    rows = min(len(report.rows), max(limit, 0) // _SHORTEST_ROW)
    fitted = longest_that_fits(render, lambda shown: len(shown.text()), rows, limit)
    return fitted or Results("The report does not fit here.", "")


def advice_of(outcome: Outcome, totals: Totals, context: RenderContext) -> str | None:
    """Say what can be done about a result that does not pass."""
    blocking = any(totals.tally.get(verdict) for verdict in BLOCKING)
    if context.selection or not (blocking or (outcome == "error" and not context.pending)):
        return None
    if context.report_only:
        return "The gate only reports here, so the status stays green."
    if context.overridden_by:
        return None
    question, reason = ("Intended?", "it is worth it") if blocking else ("Stuck?", "it is safe")
    command = code(f'{context.mention} benchmark -f "why {reason}"')
    return f"{question} A maintainer can comment {command}."


def _joined(parts: Iterable[str | None]) -> str:
    return "\n\n".join(part for part in parts if part)


def _results(report: Report, context: RenderContext, shown: int) -> Results:
    totals = totals_of(report)
    parts = [details.moved_packages(report), _commits_line(report, totals, context)]
    if not context.pending:
        parts += details.why_no_verdict(report)
    if totals.same_commit:
        parts.append(_SAME_COMMIT)
    elif report.outcome == "pass" and not context.pending:
        parts.append(_pass_line(totals))

    tally = Counter(totals.tally)
    groups: dict[Verdict, list[Row]] = defaultdict(list)
    for row in report.rows[:shown]:
        groups[row.verdict].append(row)
    sections = {
        verdict: _section(verdict, groups[verdict], tally[verdict], report, context)
        for verdict in _SECTIONS
        if tally[verdict]
    }
    parts += [section for verdict, section in sections.items() if verdict in BLOCKING]
    # A change in compile statistics matters even if the count is unchanged, so it is not folded.
    parts += details.about_rows(groups["unchanged"] + groups["not_counted"], report.head, context)
    parts.append(_reproduce(report, context))
    below = [*details.remarks(report), history.creep_remark(context)]
    below += [section for verdict, section in sections.items() if verdict not in BLOCKING]
    if functions := reach.not_run(report, context, _functions_shown(report, shown)):
        below.append(folded(functions[0], functions[1:]))
    return Results(_joined(parts), _joined([*below, _how_measured(report, context)]))


def _functions_shown(report: Report, rows_shown: int) -> int:
    """Shorten the list of functions as soon as rows are left out to make the comment fit."""
    return reach.MAX_FUNCTIONS if rows_shown >= len(report.rows) else 3


def _pass_line(totals: Totals) -> str:
    if totals.tally.get("not_counted"):
        return _NOT_COUNTED
    if not totals.checked:
        return _NONE_CHECKED
    if totals.checked < totals.rows:
        checked, rest = counted(totals.checked, "benchmark"), totals.rows - totals.checked
        return f"💚 No regression found in {checked}; {rest:,} more could not be checked."
    return "💚 No regression found."


def _commits_line(report: Report, totals: Totals, context: RenderContext) -> str | None:
    if not report.head:
        return None
    head = f"commit {code(details.short(report.head))}"
    line = f"As of {'the working tree on ' if report.dirty else ''}{head}"
    line += f" with merge base {code(details.short(report.base))}." if report.base else "."
    if not report.rows:
        return line
    size = max(report.suite_size, totals.rows)
    suite = counted(size, "benchmark")
    if context.selection:
        return f"{line} Selected: {totals.rows:,} of {suite}."
    if reached := reach.how_many(report):
        line += f" {reached}"
        if totals.checked == size or report.probe_only:
            return line
    verb = "gates" if totals.checked == 1 else "gate"
    return f"{line} {totals.checked:,} of {suite} {verb} this PR."


def _section(
    verdict: Verdict, rows: Sequence[Row], total: int, report: Report, context: RenderContext
) -> str:
    title, meaning = _SECTIONS[verdict]
    if verdict == "regression" and rows and all(row.note is None for row in rows):
        slower, pairs = sum(row.pairs_slower for row in rows), sum(row.pairs for row in rows)
        meaning = f"reproduced in {slower:,} of {pairs:,} pairs of samples"
    parts = []
    if verdict == "broken_trunk":
        parts = history.breakages([row.name for row in rows], context)
        parts += (
            [] if all(history.is_fixed(row.name, context.history) for row in rows) else [_REBASE]
        )
    if measured := [row for row in rows if row.base_count or row.head_count]:
        parts.append(table(_COLUMNS, map(_cells, measured)))
    if verdict not in _ORDINARY:
        parts += details.about_rows(rows, report.head, context)
    if without_details := [
        row
        for row in rows
        if not (row.base_count or row.head_count)
        and (verdict in _ORDINARY or not (row.note or row.error))
    ]:
        parts.append("\n".join(f"- {code(row.name)}" for row in without_details))
    if total > len(rows):
        full = f"[full report]({context.run_url})" if context.run_url else "full report"
        parts.append(f"{total - len(rows):,} more in the {full}.")
    if verdict in BLOCKING:
        return "\n\n".join([f"**{title}**: {meaning}", *parts])
    if verdict in _ORDINARY:
        return folded(f"{total:,} {title.lower()}", parts)
    return folded(f"<b>{title}</b> ({total:,}): {meaning}", parts)


def _cells(row: Row) -> list[str]:
    change, margin = numbers.change(row)
    if row.verdict in ("regression", "improvement"):
        change = f"**{change}**"
    return [
        code(row.name),
        *numbers.costs(row),
        f"{change} {margin}".strip(),
        f"{row.threshold_percent:g}%",
        numbers.samples(row),
    ]


def _reproduce(report: Report, context: RenderContext) -> str | None:
    blocking = [row for row in report.rows if row.blocks]
    # If both sides are one commit, the environments differed, which this command would not show.
    same = report.base == report.head and not report.dirty
    if not blocking or not report.base or not report.head or same:
        return None
    fetch = f"git fetch origin pull/{context.pull}/head && " if context.pull else ""
    commits = [report.base] if report.dirty else [report.base, report.head]
    words = [*map(details.short, commits), "-k", glob.escape(blocking[0].name[:200])]
    words += ["--no-count"] if report.probe_only else []
    fetch += f"cd {shlex.quote(context.directory)} && " if context.directory else ""
    return f"Reproduce: {code(f'{fetch}drcompile compare {shlex.join(words)}', 1200)}"


def _place(environment: Environment) -> str:
    version = environment.packages.get("torch")
    torch = f" and torch {escape(version, 40)}" if version else ""
    return (
        f"{escape(environment.machine, 100)}, with Python {escape(environment.python, 20)}{torch}"
    )


def _how_measured(report: Report, context: RenderContext) -> str | None:
    link = (
        f"[The run]({context.run_url}) has the logs and the full report." if context.run_url else ""
    )
    environment = report.environment
    if environment is None:
        return link or None
    places = [f"{code(name)} on {_place(each)}" for name, each in report.environments.items()]
    where = f"on one machine for both sides: {'; '.join(places[:20]) or _place(environment)}."
    sentences = [
        f"CPU instructions in user space, {where} Counter: {escape(environment.counter, 40)}.",
        "Each sample has its own random memory layout. Samples are shown as base + head, and ± is "
        "a 95% confidence interval in percentage points.",
    ]
    if report.probe_only:
        sentences = [f"Each benchmark was run with no counter, {where}"]
    if any(row.verdict == "unaffected" for row in report.rows):
        sentences.append(_UNAFFECTED)
    return folded("How this was measured", [" ".join([*sentences, link]).strip()])
