"""The sentences that go with a report's numbers, in Markdown.

The terminal and the HTML report show them too.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from drcompile.models.measurements import BreakOrRecompile, Unmeasured
from drcompile.models.report import CompileStatChange, Report, Row
from drcompile.render.context import RenderContext, location
from drcompile.render.markdown.causes import cause_paragraphs
from drcompile.render.markdown.costs import cost_lines
from drcompile.render.markdown.fixes import usual_fix
from drcompile.render.markdown.syntax import block, code, escape, escape_keeping_code
from drcompile.render.totals import warnings_of
from drcompile.text import one_line, some

MAX_SITES, MAX_UNMEASURED = 3, 20
_KEEPS_COMPILING = "It still compiles on its third and fourth call, and the merge base does not."
_WHY_UNMEASURED = {
    "suite": "Both sides run the same version of the suite's files. To measure library code that "
    "is among them, leave it out of `helpers`.",
    "lfs": "Git LFS could not supply the content, so both sides read pointers.",
    "other_copy": "A module of the same name was loaded from outside the checkout. If that is a "
    "copy of this code, have `setup` install the checkout.",
}


def about_rows(rows: Sequence[Row], head: str | None, context: RenderContext) -> list[str]:
    """Write paragraphs on the causes, then on each row's note, compile statistics and error."""
    paragraphs = cause_paragraphs(rows, head, context) + _why_no_cause(rows)
    paragraphs += why_skipped((row.name, row.note) for row in rows if row.verdict == "skipped")
    for row in (row for row in rows if row.verdict != "skipped"):
        sentences = [escape_keeping_code(row.note)] if row.note else []
        sentences += [_KEEPS_COMPILING] if "repeat_compiles" in row.warnings else []
        if stats := [change for change in row.work if change.kind != "repeat_compiles"]:
            listed = ", ".join(map(_stat_change, stats))
            sentences.append(f"{listed.capitalize() if sentences else listed}.")
        if not sentences and not row.error and not row.rises:
            continue
        mark = "⚠️ " if warnings_of(row) else ""
        lines = [f"{mark}{code(row.name)}: {' '.join(sentences)}".rstrip()]
        for change in row.work:
            lines += _sites(change, head, context)
        lines += cost_lines(row.rises, head, context)
        paragraphs.append("\n".join(lines))
        if row.error:
            paragraphs.append(block(row.error))
    return paragraphs


def _why_no_cause(rows: Sequence[Row]) -> list[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row.unprofiled:
            names[" and ".join(row.unprofiled)].append(row.name)
    return [
        f"No cause is given for {_listed(benchmarks)}, since profiling failed on {sides}. That "
        "happens if it takes longer than `timeout`, if the profile is too big, or if the code "
        "uses `SIGALRM` or a profile hook. The counts are still valid."
        for sides, benchmarks in names.items()
    ]


def why_skipped(reasons: Iterable[tuple[str, str | None]]) -> list[str]:
    """Write one paragraph for each distinct reason, given pairs of benchmark name and reason."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in reasons:
        if reason:
            names[reason].append(code(name))
    return [
        f"{escape_keeping_code(reason)} Skipped: {', '.join(names[reason])}." for reason in names
    ]


def _stat_change(change: CompileStatChange) -> str:
    return f"{change.kind.replace('_', ' ')} {change.base:,} → {change.head:,}"


def _sites(change: CompileStatChange, head: str | None, context: RenderContext) -> list[str]:
    """List each source line once, with its first reason. Later reasons mostly follow from it."""
    by_line: dict[tuple[str | None, int | None], BreakOrRecompile] = {}
    for site in change.sites:
        by_line.setdefault((site.file, site.line), site)
    sites, lines = list(by_line.values()), []
    for site in sites[:MAX_SITES]:
        what = "Graph break" if site.kind == "graph_breaks" else "Recompile"
        where = f" at {context.location_link(head, site.file, site.line)}" if site.file else ""
        source = f": {code(site.source)}" if site.source else ""
        if site.inside:
            where += f", inside {code(location(site.inside, None))}"
        reason = escape_keeping_code(site.reason, 200)
        lines.append(f"- {what}{where} ({reason}){source}")
        if fix := usual_fix(site):
            lines.append(f"  - {fix}")
    if len(sites) > MAX_SITES:
        lines.append(f"- and {len(sites) - MAX_SITES:,} more")
    return lines


def moved_packages(report: Report) -> str | None:
    """List the packages whose versions differ between the sides."""
    if not report.packages:
        return None
    moves = [
        escape(f"{p.name[:60]} {(p.base or 'none')[:40]} → {(p.head or 'none')[:40]}")
        for p in report.packages
    ]
    return f"📦 Dependencies differ: {some([f'**{moves[0]}**', *moves[1:]])}."


def why_no_verdict(report: Report) -> list[str]:
    """Write the report's error: its first line as text, and the rest as a code block."""
    if not report.error:
        return []
    first, _, rest = report.error.strip().partition("\n")
    return [escape_keeping_code(first), *([block(rest, 25)] if rest else [])]


def remarks(report: Report) -> list[str]:
    """Write the notes about the report as a whole. None of them blocks."""
    paragraphs = _unmeasured(report.unmeasured)
    if left_out := report.environments_left_out:
        paragraphs.append(f"⏭️ Environments that did not need to run: {_listed(left_out)}.")
    if report.base_setup_log:
        paragraphs += [
            "🚧 `setup` fails on the merge base, so nothing was compared. Its log ends:",
            block(report.base_setup_log, 25),
        ]
    if drift := report.drift:
        paragraphs.append(
            f"📈 {drift.rising} of {drift.rows} unchanged benchmarks rose a little, by a median of "
            f"{drift.percent:.2f}%. This does not block, but small increases add up."
        )
    if report.changed_suite:
        paragraphs.append(f"✏️ This PR touches benchmark files ({_listed(report.changed_suite)}).")
    if report.changed_settings:
        paragraphs.append(
            f"⚙️ This PR changes settings ({_listed(report.changed_settings)}). "
            "The gate applies them only after the merge."
        )
    return paragraphs + [escape_keeping_code(note, 400) for note in report.notes[:10]]


def _unmeasured(files: Sequence[Unmeasured]) -> list[str]:
    paths: dict[str, list[str]] = defaultdict(list)
    for file in files:
        paths[file.reason].append(code(file.path, 100))
    return [
        f"⚠️ **Not measured**: {some(names, MAX_UNMEASURED)}. {_WHY_UNMEASURED[reason]}"
        for reason, names in paths.items()
    ]


def _listed(names: Sequence[str]) -> str:
    return some([code(name, 100) for name in names])


def short(commit: str | None) -> str:
    """Abbreviate a commit SHA."""
    return one_line(commit or "unknown")[:7]
