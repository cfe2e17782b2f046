"""Reads the history's summary through the API, so that a report need not fetch the data branch."""

import base64

from drcompile.errors import UserError
from drcompile.github.actions.runner import log
from drcompile.github.api.client import GitHubClient, PermanentError, translate_errors
from drcompile.github.session import Session
from drcompile.models.history import BRANCH, MAX_BYTES, SUMMARY
from drcompile.models.history_summary import Summary, read_summary
from drcompile.models.report import Report
from drcompile.render.context import HistoryContext
from drcompile.trend.creep import creeping

# Each comparison takes a request.
_MAX_COMPARISONS = 4


def summary_at(client: GitHubClient, ref: str) -> Summary:
    """Read the summary at a commit or ref of the data branch. Makes one try."""
    with translate_errors():
        file = client.repo.get_contents(SUMMARY, ref=ref)
        if isinstance(file, list) or file.size > MAX_BYTES:
            raise UserError(f"{SUMMARY} is not a file, or is too big. Restore it.")
        # GitHub leaves out the content of a file of more than 1 MiB.
        whole = file if file.encoding == "base64" else client.repo.get_git_blob(file.sha)
        return read_summary(base64.b64decode(whole.content))


def for_report(session: Session, merge_base: str, report: Report) -> HistoryContext | None:
    """Return what a report shows of the history. It never retries, to avoid delaying the status."""
    try:
        summary = summary_at(session.client, f"refs/heads/{BRANCH}")
        if summary.tip is None:
            return None
        broken = [row.name for row in report.rows if row.verdict == "broken_trunk"]
        trends = (summary.benchmarks.get(name) for name in broken)
        fixes = (trend.fixed_at.commit for trend in trends if trend and trend.fixed_at)
        to_compare = (
            [*dict.fromkeys([summary.tip.commit, *fixes])][:_MAX_COMPARISONS] if broken else []
        )
        return HistoryContext(
            summary.tip,
            summary.benchmarks,
            creeping(summary, session.policy.settings),
            ahead={
                commit for commit in to_compare if _comes_after(session.client, commit, merge_base)
            },
        )
    except Exception as problem:
        if not isinstance(problem, PermanentError) or problem.status != 404:
            log(f"The report leaves out the history, which could not be read. {problem}", "warning")
        return None


def _comes_after(client: GitHubClient, commit: str, earlier: str) -> bool:
    if commit == earlier:
        return False
    with translate_errors():
        # Page 2 names the merge base without the diff, which only page 1 holds.
        answer = client.get(f"compare/{earlier}...{commit}", per_page=1, page=2)
    return bool(answer["merge_base_commit"]["sha"] == earlier)
