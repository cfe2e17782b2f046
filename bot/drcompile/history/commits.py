"""Trunk's commits: the default branch's first parents, and their places in the record."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.run import default_branch, git, git_or_none, resolve, try_resolve
from drcompile.models.history import MAX_CHANGES, CommitRef, LandedCommit
from drcompile.trend.records import clipped

# As GitHub words a merge commit, and a squashed one.
_PULL = re.compile(r"^Merge pull request #([1-9]\d{0,8})\b|\(#([1-9]\d{0,8})\)\s*$")


def first_parent_history(repo: Path, commit: str, after: str | None = None) -> list[str]:
    """Oldest first."""
    ends = (commit, f"^{after}") if after else (commit,)
    return git(repo, "rev-list", "--first-parent", "--reverse", *ends, "--").split()


def is_ancestor(repo: Path, earlier: str, commit: str) -> bool:
    return git_or_none(repo, "merge-base", "--is-ancestor", earlier, commit) is not None


def in_range(repo: Path, text: str | None) -> list[str]:
    """`A..B` as git means it, or one commit; by default the tip of the default branch."""
    _refuse_shallow(repo)
    trunks = _trunks(repo)
    text = (text or "").strip() or (trunks[0] if trunks else "HEAD")
    if "..." in text:
        raise UserError(f'"{text}" has three dots. Write a range with two, as in main~20..main.')
    start, dots, end = (part.strip() for part in text.rpartition(".."))
    last = resolve(repo, end or "HEAD")
    if trunks and not any(last in first_parent_history(repo, trunk) for trunk in trunks):
        raise UserError(
            f"{end or 'HEAD'} is not one of the commits of {trunks[0]} itself, and only trunk is "
            "recorded. For a branch, use `drcompile compare`."
        )
    commits = first_parent_history(repo, last, resolve(repo, start or "HEAD")) if dots else [last]
    if not commits:
        raise UserError(f"{text} holds no commit. Put the older first, as in main~20..main.")
    return commits


def describe(repo: Path, commits: Sequence[str]) -> list[tuple[datetime, LandedCommit]]:
    options = ("--no-walk=unsorted", "--no-show-signature", "--format=%H %ct %s", "-z", "--stdin")
    described = []
    for entry in git(repo, "log", *options, data="\n".join(commits).encode()).split("\0"):
        if entry:
            commit, seconds, subject = entry.split(" ", 2)
            found = _PULL.search(subject)
            pull = int(found[1] or found[2]) if found else None
            change = LandedCommit(commit=commit, subject=clipped(subject), pull=pull)
            described.append((datetime.fromtimestamp(int(seconds), UTC), change))
    return described


def place(
    repo: Path, commit: str, recorded: Mapping[str, int], tip: CommitRef | None
) -> tuple[CommitRef, CommitRef, list[LandedCommit]]:
    """What to compare the commit with, the commit itself, and what landed from one to the other."""
    _refuse_shallow(repo)
    line = first_parent_history(repo, commit)
    last = len(line) - 1
    before = next((at for at in reversed(range(last)) if line[at] in recorded), max(last - 1, 0))
    landed = line[before + 1 :][-MAX_CHANGES:] or [commit]
    ((then, _),) = describe(repo, [line[before]])
    dates, changes = zip(*describe(repo, landed), strict=True)
    start = recorded.get(line[before], before)
    position = start + last - before
    if tip and tip.commit not in line and _replaces(repo, commit, dates[-1], tip):
        position = max(start, tip.position) + max(last - before, 1)
    return (
        CommitRef(commit=line[before], position=start, date=then),
        CommitRef(commit=commit, position=recorded.get(commit, position), date=dates[-1]),
        list(changes),
    )


def _replaces(repo: Path, commit: str, date: datetime, tip: CommitRef) -> bool:
    """Whether trunk was rewritten since `tip`, as against `tip` having been recorded first."""
    if try_resolve(repo, tip.commit):
        return not is_ancestor(repo, commit, tip.commit)
    return date > tip.date


def _trunks(repo: Path) -> list[str]:
    """The default branch, and the local branch of that name, which may be ahead of it."""
    try:
        branch = default_branch(repo)
    except UserError:
        return []
    local = f"refs/heads/{branch.partition('/')[2]}"
    return [branch, local] if try_resolve(repo, local) else [branch]


def _refuse_shallow(repo: Path) -> None:
    if git_or_none(repo, "rev-parse", "--is-shallow-repository") == "true":
        raise UserError(
            "The clone is shallow, and records are ordered by trunk's history. "
            "Run `git fetch --unshallow`."
        )
