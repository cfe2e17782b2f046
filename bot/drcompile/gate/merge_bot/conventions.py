"""The names of branches and the lines of messages by which ghstack, git and the bot mark things.

Repositories hold the bot's own, so those never change.
"""

import re
from collections.abc import Iterable, Sequence

from drcompile.models.stack import Landing

MERGING, MERGED, REVERTED = "merging", "Merged", "Reverted"
REVERT_CLASSES = ("nosignal", "ignoredsignal", "landrace", "weird", "ghfirst", "autorevert")
"""pytorchbot's reasons for why a change had to be reverted."""
MAX_LAYERS = 30

_RESOLVED = re.compile(
    r"^(?:Pull Request resolved|Pull-Request(?:-resolved)?): \S+/pull/(\d{1,9})\s*$", re.MULTILINE
)
_LISTED = re.compile(r"^\* (__->__ )?(?:\*\*)?#(\d{1,9})\b", re.MULTILINE)
_LANDED = re.compile(r"^Drcompile-Landed: (\d{1,9}) ([0-9a-f]{40,64})$", re.MULTILINE)
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{40,64})\b")
_REVERT_BRANCH = re.compile(r"drcompile/revert-((?:\d{1,9}-)+)of-[0-9a-f]{12}")


def orig_branch(head_branch: str) -> str | None:
    """The branch with ghstack's own commits, or None if this is not a branch of ghstack's."""
    match head_branch.split("/"):
        case ["gh", user, number, "head"]:
            return f"gh/{user}/{number}/orig"
    return None


def pull_of(message: str) -> int | None:
    """The pull request that ghstack has made of the commit with this message."""
    return next(map(int, reversed(_RESOLVED.findall(message))), None)


def listed_above(body: str) -> tuple[int, ...]:
    """The pull requests that ghstack's list in a description has above this one, lowest first."""
    listed = _LISTED.findall(body)
    own = next((index for index, (arrow, _) in enumerate(listed) if arrow), 0)
    return tuple(int(number) for _, number in listed[:own][::-1][:MAX_LAYERS])


def landing_message(message: str, pull: int, head: str) -> str:
    """The message that a commit of ghstack's gets on the default branch."""
    subject, _, rest = message.strip().partition("\n")
    subject = f"{subject.removesuffix(f' (#{pull})')} (#{pull})"
    return f"{subject}\n{rest}\nDrcompile-Landed: {pull} {head}\n"


def landings_in(commits: Iterable[tuple[str, str]]) -> list[Landing]:
    """Find the bot's landings among these commits and their messages."""
    return [
        Landing(int(line[1]), line[2], commit)
        for commit, message in commits
        if (line := _LANDED.fullmatch(message.rstrip().rpartition("\n")[2]))
        and int(line[1]) == pull_of(message)
    ]


def reverted_commits(message: str) -> list[str]:
    """The commits that a message says it reverts, in git's words."""
    return _REVERTS.findall(message)


def revert_message(title: str, body: str, commits: Sequence[str]) -> str:
    lines = "\n".join(f"This reverts commit {commit}." for commit in commits)
    return f"{title}\n\n{lines}\n\n{body}\n"


def revert_branch(pulls: Sequence[int], commit: str) -> str:
    """The branch that reverts these pull requests, of which the first landed as `commit`."""
    return f"drcompile/revert-{'-'.join(map(str, pulls))}-of-{commit[:12]}"


def reverted_pulls(branch: str) -> list[int]:
    """The pull requests that this branch reverts, if it is one of `revert_branch`."""
    named = _REVERT_BRANCH.fullmatch(branch)
    return [int(number) for number in named[1].split("-")[:-1]][:MAX_LAYERS] if named else []
