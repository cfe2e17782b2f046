"""The first-parent commits of the default branch, and their positions in the history."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.run import default_branch, git, git_or_none, resolve, try_resolve
from drcompile.models.history import MAX_CHANGES, CommitRef, LandedCommit
from drcompile.trend.records import clipped

# The subjects that GitHub gives a merge commit and a squashed one.
_PULL = re.compile(r"^Merge pull request #([1-9]\d{0,8})\b|\(#([1-9]\d{0,8})\)\s*$")


def first_parent_history(repo: Path, commit: str, after: str | None = None) -> list[str]:
    """List `commit` and its first parents, oldest first, leaving out `after` and its ancestors."""
    ends = (commit, f"^{after}") if after else (commit,)
    return git(repo, "rev-list", "--first-parent", "--reverse", *ends, "--").split()


def is_ancestor(repo: Path, earlier: str, commit: str) -> bool:
    """Whether `earlier` is `commit` or one of its ancestors."""
    return git_or_none(repo, "merge-base", "--is-ancestor", earlier, commit) is not None


def in_range(repo: Path, text: str | None) -> list[str]:
    """List the commits of a range `A..B`, or one commit: by default, the default branch's tip."""
    _refuse_shallow(repo)
    branches = _default_branches(repo)
    text = (text or "").strip() or (branches[0] if branches else "HEAD")
    if "..." in text:
        raise UserError(f'"{text}" has three dots. Write a range with two, as in main~20..main.')
    start, dots, end = (part.strip() for part in text.rpartition(".."))
    last = resolve(repo, end or "HEAD")
    if branches and not any(last in first_parent_history(repo, branch) for branch in branches):
        raise UserError(
            f"{end or 'HEAD'} is not a first-parent commit of {branches[0]}, and only the "
            "default branch is recorded. For another branch, use `drcompile compare`."
        )
    commits = first_parent_history(repo, last, resolve(repo, start or "HEAD")) if dots else [last]
    if not commits:
        raise UserError(f"{text} holds no commit. Put the older first, as in main~20..main.")
    return commits


def describe(repo: Path, commits: Sequence[str]) -> list[tuple[datetime, LandedCommit]]:
    """Read the date, subject and pull request number of each commit."""
    options = ("--no-walk=unsorted", "--no-show-signature", "--format=%H %ct %s", "-z", "--stdin")
    described = []
    for entry in git(repo, "log", *options, data="\n".join(commits).encode()).split("\0"):
        if entry:
            commit, seconds, subject = entry.split(" ", 2)
            match = _PULL.search(subject)
            pull = int(match[1] or match[2]) if match else None
            change = LandedCommit(commit=commit, subject=clipped(subject), pull=pull)
            described.append((datetime.fromtimestamp(int(seconds), UTC), change))
    return described


def locate(
    repo: Path, commit: str, recorded: Mapping[str, int], tip: CommitRef | None
) -> tuple[CommitRef, CommitRef, list[LandedCommit]]:
    """Find a commit's position in the history.

    Returns the commit to compare it with, the commit itself, and the commits that landed after the
    first, up to the second. `recorded` has the position of each recorded commit.
    """
    _refuse_shallow(repo)
    shas = first_parent_history(repo, commit)
    last = len(shas) - 1
    before = next(
        (index for index in reversed(range(last)) if shas[index] in recorded), max(last - 1, 0)
    )
    landed = shas[before + 1 :][-MAX_CHANGES:] or [commit]
    ((previous_date, _),) = describe(repo, [shas[before]])
    dates, changes = zip(*describe(repo, landed), strict=True)
    start = recorded.get(shas[before], before)
    position = start + last - before
    if tip and tip.commit not in shas and _was_rewritten(repo, commit, dates[-1], tip):
        position = max(start, tip.position) + max(last - before, 1)
    return (
        CommitRef(commit=shas[before], position=start, date=previous_date),
        CommitRef(commit=commit, position=recorded.get(commit, position), date=dates[-1]),
        list(changes),
    )


def _was_rewritten(repo: Path, commit: str, date: datetime, tip: CommitRef) -> bool:
    """Whether the branch was rewritten after `tip`. If not, `commit` is just older than `tip`."""
    if try_resolve(repo, tip.commit):
        return not is_ancestor(repo, commit, tip.commit)
    return date > tip.date


def _default_branches(repo: Path) -> list[str]:
    """List the default branch, and the local branch of that name, which may be ahead of it."""
    try:
        branch = default_branch(repo)
    except UserError:
        return []
    local = f"refs/heads/{branch.partition('/')[2]}"
    return [branch, local] if try_resolve(repo, local) else [branch]


def _refuse_shallow(repo: Path) -> None:
    if git_or_none(repo, "rev-parse", "--is-shallow-repository") == "true":
        raise UserError(
            "The clone is shallow, and ordering the records needs the full git history. "
            "Run `git fetch --unshallow`."
        )
