"""The replies to `revert`, and the pull request that it opens."""

from collections.abc import Sequence

from drcompile.render.markdown.merge_bot.replies import NO_PUSH_PERMISSION, notify, quoted
from drcompile.render.markdown.syntax import code, escape
from drcompile.text import one_line, some

NOT_MERGED = "This pull request is not merged, so there is nothing to revert."
NOT_FOUND = (
    "Cannot tell which commits this pull request became, or the branch that has them is gone. "
    "Revert them with git."
)
EXACT_HEADLINE = "An exact revert"
ALREADY_UNDONE = "Nothing was changed, since the branch no longer has this change."


def needs_options(mention: str, classes: Sequence[str]) -> str:
    return (
        f"`revert` needs a reason and a class, such as `{mention} revert -m "
        f'"breaks the nightly build" -c nosignal`. The classes are {", ".join(map(code, classes))}.'
    )


def title(original: str) -> str:
    return f'Revert "{one_line(original, 200)}"'


def plain_body(pulls: Sequence[int], by: str, kind: str) -> str:
    """The end of the commit's message. It has no reason, in which "[skip ci]" would take effect."""
    return f"{by} asked to revert {_numbers(pulls)} ({kind})."


def body(pulls: Sequence[int], by: str, reason: str, kind: str) -> str:
    return f"Reverts {_numbers(pulls)}, as {escape(by)} asked ({code(kind)}):\n\n> {escape(reason)}"


def opened(author: str, by: str, reason: str, kind: str, revert: int) -> str:
    return (
        f"### Revert opened\n\n{notify(author)} #{revert} reverts this pull request, as "
        f"{escape(by)} asked ({code(kind)}):\n\n> {escape(reason)}\n\nIt takes effect once it is "
        "merged."
    )


def logged(revert: int) -> str:
    return f"#{revert} reverts this pull request"


def merged(revert: int, reopened: bool) -> str:
    again = "This one is open again, and can be fixed and landed." if reopened else ""
    return f"### Reverted\n\n#{revert} is merged. {again or 'To land it again, open a new one.'}"


def already(revert: int, is_merged: bool) -> str:
    if is_merged:
        return f"#{revert} has reverted this pull request already."
    return f"#{revert} is open to revert this pull request already. Merge that one."


def failed(why: str) -> str:
    return f"### Revert failed\n\n{why}"


def conflict(files: Sequence[str], branch: str, commits: Sequence[str]) -> str:
    command = code(f"git revert -m 1 {' '.join(commit[:12] for commit in commits)}", 2000)
    return (
        f"Nothing was changed. Later commits on {code(branch)} conflict with the revert in "
        f"{some([code(file) for file in files], 10)}. Revert those first, or run {command} and "
        "resolve the conflict."
    )


def push_refused(reason: str) -> str:
    return f"Nothing was changed. git said:\n\n{quoted([reason])}\n\n{NO_PUSH_PERMISSION}"


def unfinished(reason: str) -> str:
    return f"{quoted([reason])}\n\nGive the command again, which goes on where this stopped."


def cannot_open(branch: str, reason: str) -> str:
    return (
        f"The revert is on the branch {code(branch, 400)}, but GitHub refused to open a pull "
        f"request:\n\n{quoted([reason])}\n\nAllow GitHub Actions to create pull requests, under "
        "Settings, Actions, General, and give the command again."
    )


def exact_status(commit: str, result: str) -> str:
    return f"An exact revert of {commit[:7]}, so this does not block: {result}"


def exact_note(commit: str) -> str:
    return f"This exactly reverts {commit[:12]}, so it is not blocked for undoing that one's gain."


def _numbers(pulls: Sequence[int]) -> str:
    return ", ".join(f"#{pull}" for pull in pulls)
