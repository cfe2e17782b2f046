"""Everything that the gate writes on GitHub, except the report itself.

Status descriptions are plain text. Replies are Markdown, so users' text goes through `escape` or
`code`. A command always goes through `code`: `escape` puts an invisible character after an `@`, and
the copied command would then start no job.
"""

import re
from collections import Counter
from collections.abc import Sequence

from drcompile.config import Settings
from drcompile.models.report import Report, Row
from drcompile.render.markdown.syntax import code, escape, escape_keeping_code, table
from drcompile.render.totals import totals_of
from drcompile.text import counted

# Status descriptions

AWAITED = "another pull request has the same files, and waits for this run"
BY_LABEL = "accepted by label"
QUEUE_UNKNOWN = "Cannot tell which pull requests this merge group holds. Queue them again."
REPORT_ONLY = "Report only:"
RUN_DIED = "The run was cancelled, timed out or crashed. Ask again, or re-run its failed jobs."
RUNNING = "Measuring this commit and its merge base"
SETTINGS_CHANGED = "The settings have changed."
SUPERSEDED = "a run is no longer needed. The status drcompile has the verdict"
SWITCHED_OFF = "Switched off by the repository variable DRCOMPILE_MODE"
UNWATCHED = "No run needed: none of the watched paths changed"

_BLOCKING = {"regression": "regression", "failure": "new failure", "changed": "changed benchmark"}


def waiting(mention: str, commit: str | None = None) -> str:
    return (
        f'Comment "{mention} benchmark{f" {commit[:12]}" if commit else ""}" to measure this commit'
    )


def outdated(mention: str, commit: str | None = None) -> str:
    return f"{SETTINGS_CHANGED} {waiting(mention, commit)}"


def no_merge_base(squashed_parent: int | None) -> str:
    if squashed_parent:
        return (
            f"#{squashed_parent} was squashed or rebased, and this PR still has its old commits. "
            "Rebase it, so that only its own change is measured."
        )
    return "This commit has no merge base with the base branch. Rebase it on that branch."


def status_in_doubt(mention: str) -> str:
    return f'The verdict may be out of date. Comment "{mention} benchmark" to update it'


def skipped_branch(branch: str) -> str:
    return f"No run needed: skip-branches has {branch}"


def unmatched_pattern(pattern: str) -> str:
    return f'`paths` has "{pattern[:50]}", which matches no file. Correct it on the default branch.'


def result(report: Report) -> str:
    """Summarize a report for its status. Long names come last, where a status is cut off."""
    if report.outcome == "error":
        return f"Could not measure: {report.error}"
    totals, blocking = totals_of(report), [row for row in report.rows if row.blocks]
    files = counted(totals.unmeasured, "changed file")
    aside = f" ({files} not measured)" if totals.unmeasured else ""
    if blocking:
        tally, worst = Counter(row.verdict for row in blocking), blocking[0]
        summary = ", ".join(counted(count, _BLOCKING[verdict]) for verdict, count in tally.items())
        size = "" if worst.change_percent is None else f"{worst.change_percent:+.1f}% in "
        return f"{summary}{aside}: {size}{worst.name}"
    if totals.same_commit:
        return "No change was measured: head and the merge base are the same commit"
    if totals.checked == totals.rows:
        return f"No regression in {counted(totals.rows, 'benchmark')}{aside}"
    reasons = Counter(_why_unchecked(row) for row in report.rows if not row.gates)
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    if not totals.checked:
        return f"No benchmark was checked{aside}: {why}"
    some = f"{totals.checked:,} of {counted(totals.rows, 'benchmark')}"
    return f"No regression in {some}{aside}. Not checked: {why}"


def _why_unchecked(row: Row) -> str:
    # Only quarantine keeps a row that was compared from gating.
    if row.verdict in ("unstable", "unchanged", "improvement", "unaffected"):
        return "quarantined"
    return "broken on trunk" if row.verdict == "broken_trunk" else row.verdict


def overridden(by: str, reason: str) -> str:
    return f"Overridden by {by}: {reason}"


def revoked(by: str) -> str:
    return f"The override by {by} has ended"


def queue_unmeasured(pull: int) -> str:
    return f"#{pull} has no verdict. Have it measured, and queue it again"


def queue_passes(pulls: Sequence[int]) -> str:
    return f"Not measured in the queue. Green on {', '.join(f'#{pull}' for pull in pulls)}"


# Commands that cannot be read

EXAMPLE_REASON = "why it is worth it"
ONE_COMMAND = "That comment has more than one command, so none was run. Give one at a time."
ONE_WAY_TO_MERGE = "`merge` takes only one of `-i`, `-f` and `--cancel`. Choose one."
PATTERN_DECIDES_NOTHING = (
    "`-k` sets no status, so it does not go with `-f` or `merge`. Give them in separate comments."
)


def unknown_command(verb: str, hint: str, mention: str) -> str:
    return f"There is no command {code(verb, 40)}.{hint} `{mention} help` lists them."


def unknown_option(option: str, hint: str, mention: str) -> str:
    return f"There is no option {code(option, 40)}.{hint} `{mention} help` lists them."


def stray_argument(argument: str, verb: str, mention: str) -> str:
    verb = verb if verb == "anchor" else "benchmark"
    choose = command_line(mention, verb, "", [argument[:200]], None)
    return (
        f"{code(argument, 60)} is not an option, nor 7 or more characters of a commit's SHA. "
        f"To choose benchmarks, write {choose}."
    )


def reason_needed(verb: str, mention: str) -> str:
    example = f'{mention} {verb} -f "the new pass is worth it"'
    return f"`-f` needs a reason of two words or more, such as `{example}`."


def pattern_needed(mention: str) -> str:
    return f'`-k` needs a name or a glob, such as `{mention} benchmark -k "aotdispatcher_*"`.'


def too_many_patterns(max_count: int, length: int) -> str:
    return (
        f"A command takes at most {max_count} `-k` patterns of {length} characters. "
        "Use a wider glob."
    )


def usage(settings: Settings) -> str:
    """Return the reply to `help`."""
    bot, may_override = settings.mention, f"{settings.override_role} access"
    may_start = "write access" + (", or the author" if settings.author_can_ask else "")
    off = "nobody: `merge` is off" if settings.merge == "off" else None
    ignore = "write access" if settings.other_checks else "nobody: `other-checks` is off"
    force = f'-f "{EXAMPLE_REASON}"'
    commands = [
        (f"`{bot} benchmark`", "Measures this PR against its merge base", may_start),
        (f'`{bot} benchmark -k "*"`', "Measures the benchmarks that match, and replies", may_start),
        (f"`{bot} benchmark {force}`", "Accepts the current result", may_override),
        (f"`{bot} merge`", "Measures if needed, then merges", off or "write access"),
        (f"`{bot} merge -i`", "The same, past the checks that fail now", off or ignore),
        (f"`{bot} merge {force}`", "Accepts the result, and merges at once", off or may_override),
        (f"`{bot} merge --cancel`", "Withdraws a merge", off or "write access, or the author"),
        (f'`{bot} revert -m "why" -c weird`', "Opens the revert of a merged PR", "write access"),
        ("label `benchmark`", "Measures now, and on every push", may_start),
        ("label `benchmark -f`", "Accepts; take it off to undo", may_override),
    ]
    listed = table(("Command", "Does", "Who"), commands, left=True)
    return (
        "**Dr. Compile** counts the instructions that each benchmark takes, on this PR and on its "
        f"merge base.\n\n{listed}\n\nA command starts a line of a new comment. Add a commit's SHA "
        "to say which one you mean. `-k` takes a name or a glob, and leaves the status as it is."
    )


# Commands that are refused

ANCHOR_ELSEWHERE = "`anchor` does not apply to a pull request. Comment it on the creep issue."
CLOSED = "This pull request is closed. Reopen it first."
IS_MERGED = "This pull request is merged already."
OFF_REPLY = "The gate is off. To turn it on, delete the repository variable `DRCOMPILE_MODE`."
REMOVED_SINCE = "The label `benchmark -f` was taken off after that comment. Give the command again."


def command_line(
    mention: str, verb: str, commit: str, patterns: Sequence[str], reason: str | None
) -> str:
    """Return a command as Markdown code, ready to copy."""
    options = [f"-k {_quoted(pattern)}" for pattern in patterns]
    options += [f"-f {_quoted(reason)}"] if reason else []
    return code(" ".join([mention, verb, commit[:12], *options]), 5000)


def _quoted(argument: str) -> str:
    """Quote an argument. Double quotes inside it could end it early, so they become single."""
    visible = argument.replace("<!--", "<!-")  # It would hide the rest of the pasted command.
    return '"' + re.sub('["“”»]', "'", visible) + '"'


def lacks_role(login: str, doing: str, role: str) -> str:
    return f"{doing} needs {role} access, which {escape(login)} does not have. Ask a maintainer."


def other_commit(named: str, head: str, again: str) -> str:
    return f"Head is `{head[:12]}`, not `{named}`. If that is the commit you mean, comment {again}."


def unpinned(head: str, again: str) -> str:
    return (
        f"`{head[:12]}` may have been pushed after you asked, so nothing was done with it. "
        f"If it is the commit you mean, comment {again}."
    )


def retargeted(again: str) -> str:
    return f"The base branch changed after you asked. If you still mean it, comment {again}."


def already_measured(commit: str, summary: str, url: str, mention: str) -> str:
    return (
        f"`{commit[:7]}` [has been measured]({url}) against this merge base, and that verdict "
        f'stands: {escape(summary)}. A new push can be measured, and `{mention} benchmark -k "*"` '
        "measures the benchmarks that match again, without changing the status."
    )


def bad_settings(problem: str) -> str:
    return f"Nothing can be measured until the settings are fixed. {escape_keeping_code(problem)}"


# Overrides

_RETENTION = "GitHub deletes statuses after the repository's retention period for Actions"


def label_removed(label: str, why: str) -> str:
    return f"The label `{label}` was taken off. {why}"


def no_override_behind_label(again: str) -> str:
    return f"The override behind it, if any, has ended or expired. To give one, comment {again}."


def override_expired(again: str) -> str:
    return f"The override has expired: {_RETENTION}. To give it again, comment {again}."


def expired_without_result(by: str, commit: str, mention: str) -> str:
    return (
        f"{escape(by)} overrode before there was a result, so the override covered only "
        f"`{commit[:7]}` against its merge base. {_again(mention)}"
    )


def expired_without_rows(by: str, mention: str) -> str:
    return (
        f"The comment no longer holds the results to check against what {escape(by)} accepted. "
        f"{_again(mention)}"
    )


def expired_by_worse_result(by: str, commit: str, rows: int, mention: str) -> str:
    return (
        f"`{commit[:7]}` goes beyond what {escape(by)} accepted, in {counted(rows, 'benchmark')}. "
        f"{_again(mention)}"
    )


def override_terms(reason: str, link: str | None, with_result: bool) -> str:
    """Describe an override. `link` leads to the whole reason, if `reason` has been cut short."""
    quote = escape(reason) + (f" ([in full]({link}))" if link else "")
    terms = (
        "Later pushes stay green while they are within these results plus the threshold."
        if with_result
        else "This holds for this commit only."
    )
    return f"> {quote}\n\n{terms} To undo it, take off the label `benchmark -f`."


def unmeasured_headline(by: str) -> tuple[str, str]:
    return "⚠️", f"Overridden by {escape(by)}, with no result"


def blocked_headline(by: str | None) -> tuple[str, str]:
    return ("⚠️", f"Overridden by {escape(by)}") if by else ("❌", "Slower, or failing")


# The main comment, where it has no rows of this commit to show

HEADLINES = {"waiting": ("⏳", "Not measured yet"), "exempt": ("✅", "No run needed")}
NEEDS_REBASE = "🔁", "Rebase needed"
PASSED = "✅", "No benchmark blocks this PR"
EARLIER = "The last result, which no longer counts"
OUTDATED_RUN = "> This run did not set the status: the settings have changed since it began.\n\n"
RESULT_EXPIRED = f"The result has expired: {_RETENTION}."
ONLY_INFORMS = "> This run measured only what `-k` chose, and did not set the status.\n\n"


def measuring(commit: str, merge_base: str, shards: int, url: str) -> str:
    where = f" on {shards} runners" if shards > 1 else ""
    return f"[Measuring]({url}) commit `{commit[:7]}` and merge base `{merge_base[:7]}`{where}."


def same_trees(commit: str, measured: str) -> str:
    return (
        f"Commit `{commit[:7]}` reuses the run of `{measured[:7]}`: their files are the same, and "
        "so are those of their merge bases."
    )


def latest_status(commit: str, description: str, url: str) -> str:
    return f"As of commit `{commit[:7]}`: {escape_keeping_code(description)} ([details]({url}))"


def not_measured(commit: str, mention: str, fork: bool) -> str:
    command = command_line(mention, "benchmark", commit if fork else "", (), None)
    return f"To measure commit `{commit[:7]}`, comment {command}."


def selection(patterns: Sequence[str], summary: str) -> str:
    asked = " ".join(code(f"-k {pattern}") for pattern in patterns)
    return (
        f"## 🔎 {escape(summary, 140)}\n\nOnly {asked} was measured, so the status stays as it is."
    )


def second_opinion(url: str) -> str:
    return f"> This run did not set the status: [another run]({url}) decides it.\n\n"


def _again(mention: str) -> str:
    return f'To accept this commit too, comment `{mention} benchmark -f "{EXAMPLE_REASON}"`.'
