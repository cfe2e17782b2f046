"""Proves with git that a pull request exactly reverts recent commits, whatever it claims."""

import contextlib

from drcompile.errors import UserError
from drcompile.gate.merge_bot.conventions import reverted_commits
from drcompile.github.actions.runner import Runner, log
from drcompile.github.merge_bot.scratch_repository import ConflictError, scratch_repository

RECENT_DAYS, RECENT_COMMITS = 14, 300


def exactly_reverted(runner: Runner, base: str, head: str) -> str | None:
    """Return the oldest commit that head reverts, if it changes nothing else in the merge base."""
    try:
        with scratch_repository(runner, [base, head], RECENT_COMMITS + 1) as repo:
            claimed = reverted_commits(repo.git("log", "--format=%B", f"{base}..{head}"))
            listing = repo.git("log", "--first-parent", "--format=%H %ct", base).splitlines()
            times = {commit: int(time) for commit, time in map(str.split, listing)}
            since = times[base] - RECENT_DAYS * 86400
            # The last one's parent was not fetched.
            recent = [commit for commit in [*times][:-1] if times[commit] >= since]
            commits = [commit for commit in recent if commit in claimed]
            with contextlib.suppress(ConflictError):
                if commits and repo.revert(commits, repo.tree(base)) == repo.tree(head):
                    return commits[-1]
    except UserError as error:
        log(f"Could not tell whether this is an exact revert. {error}", "warning")
    return None
