"""The replies to `merge`. `where` is the number of a pull request below, or None for this one."""

import re
from collections.abc import Sequence

from drcompile.models.checks import Check, Failure
from drcompile.models.stack import Layer
from drcompile.render.markdown.merge_bot import checks, stack
from drcompile.render.markdown.merge_bot.checks import cannot_read as cannot_read
from drcompile.render.markdown.messages import EXAMPLE_REASON
from drcompile.render.markdown.syntax import code, escape
from drcompile.text import counted, some

_MOST_NAMES, _MOST_CHARACTERS = 10, 60_000

# In the log

MERGE_FAILED = "The merge failed. A comment says why"
WITHDRAWN = "The request to merge was cancelled"


def merge_asked(by: str) -> str:
    return f"{by} asked to merge this commit"


def merge_withdrawn(by: str) -> str:
    return f"{by} cancelled the request to merge"


# Progress

AUTO_MERGE = "GitHub's auto-merge takes it from here, once the other requirements are met."
MERGE_QUEUED = "It is in the merge queue."
STACK_UNREAD = "GitHub keeps failing to describe the stack. Any command lets the merge go on."
NO_REQUEST = "No merge was waiting, so there is nothing to cancel."
NO_REQUEST_HERE = "No merge was waiting here. Any that was waiting above, to land this too, stops."


def merge_started(commit: str, progress: str, terms: str) -> str:
    sentences = filter(None, (f"For `{commit[:7]}`.", terms, progress))
    return f"### Merge started\n\n{' '.join(sentences)}"


def terms(reads_others: bool, forced: bool, ignored: int) -> str:
    """Say which checks a merge does not heed."""
    if not reads_others:
        return "No other check is read, since `other-checks` is off."
    if forced:
        return "It is forced, so no other check is waited for or heeded."
    return f"It ignores {counted(ignored, 'check')} that had failed already." if ignored else ""


def waits_for(awaited: Sequence[str]) -> str:
    if list(awaited) == [benchmarks_of(None)]:
        return "It will be merged if the benchmarks pass."
    items = "\n".join(f"- {each}" for each in awaited)
    return f"It will be merged if these pass:\n\n{items}"[:_MOST_CHARACTERS]


def benchmarks_of(where: int | None) -> str:
    return f"The benchmarks{_of(where)}"


def unmeasured_below(where: int, mention: str) -> str:
    return f"{benchmarks_of(where)}, which need the comment `{mention} benchmark` there"


def pending_checks(where: int | None, pending: Sequence[Check]) -> str:
    # A commit status has the conclusion "pending", and a whole workflow has no context.
    silent = [x.name for x in pending if x.context and x.job is None and not x.conclusion]
    caveat = f". GitHub may not tell the bot of the end of {_names(silent)}. If so, ask again"
    return f"The pending checks{_of(where)}{caveat if silent else ''}"


def not_started(names: Sequence[str], where: int | None) -> str:
    return f"The required checks{_of(where)} that have not started: {_names(names)}"


def merged(into: str | None = None) -> str:
    return f"It is merged into {code(into)}." if into else "It is merged."


def landed(commit: str) -> str:
    return f"It has landed as {commit[:12]}."


def has_landed(head: str, commit: str, newer: str | None) -> str:
    if newer:
        return (
            f"`{head[:7]}` has landed as {commit[:12]}. `{newer[:7]}` was pushed too late for "
            "that, and has not landed. Rebase it, and submit what is left."
        )
    return f"`{head[:7]}` has landed as {commit[:12]}, so this pull request is closed."


def cancelled(by: str) -> str:
    return f"### Merge cancelled\n\n{escape(by)} withdrew the request."


def late_regression(author: str, forced_by: str | None, text: str, url: str, mention: str) -> str:
    people = " ".join(dict.fromkeys(filter(None, map(notify, (author, forced_by or "")))))
    how = "with an override" if forced_by else "before it had a result"
    return (
        f"### A blocking result arrived after the merge\n\n{people} This was merged {how}. "
        f"[The run]({url}) found: {code(text)}.\n\nFix it in a new pull request, or comment "
        f'`{mention} revert -m "why" -c nosignal`.'
    )


def notify(login: str) -> str:
    """Mention a person. Empty for an app or a deleted account."""
    return f"@{login}" if re.fullmatch(r"[\w-]+", login, re.ASCII) and login != "ghost" else ""


# Obstacles

CODE_OWNERS = (
    "The default branch needs a code owner's review, and GitHub does not tell whether a ghstack "
    "pull request has one. Land it with `ghstack land`."
)
GHSTACK = (
    "This is a ghstack pull request, whose base is not the real branch. To land those by comment, "
    "set `other-checks = true`. Until then, use `ghstack land`."
)
GHSTACK_FORK = "A ghstack pull request from a fork cannot be landed. Open an ordinary one."
HIDDEN_RULES = (
    "The default branch is protected, but the token may not see which reviews it needs. Give your "
    "GitHub App `administration: read`, or replace the protection with a ruleset."
)
NEEDS_REVIEW = (
    "The branch's rules still ask for a review, such as a code owner's. `-f` does not bypass that."
)
IGNORING_NEEDS_SETTING = (
    "`merge -i` ignores other checks that fail, but none are read here. Set `other-checks = true`, "
    "or leave out `-i`."
)
MERGE_IS_OFF = (
    "`merge` is off in this repository. To turn it on, set `merge` in `[tool.drcompile]` and give "
    "the plan and report jobs `contents: write`."
)
MOVED = "The head or the base branch has changed since the command. Give it again."
MOVED_BELOW = "A pull request below has changed since the command. Give it again."
NO_ORIG = "ghstack's `orig` branch is missing, or does not end in this PR. Run `ghstack` again."
QUEUE_NEEDS_APP = (
    "GitHub runs no checks on what the workflow's own token puts into the merge queue. Queue this "
    "with GitHub's button, or give the plan and report jobs a GitHub App's `token`."
)
NO_PUSH_PERMISSION = (
    "Give the plan and report jobs `contents: write`; a change that edits a workflow also needs a "
    "GitHub App's token."
)
_NO_BYPASS = (
    "The token may not bypass that. Meet the rule and give the command again, or give the plan "
    "and report jobs the `token` of a GitHub App that may bypass the branch's rules."
)


def merge_failed(why: str) -> str:
    return f"### Merge failed\n\n{why}"[:_MOST_CHARACTERS]


def quoted(reasons: Sequence[str]) -> str:
    return "\n>\n".join(f"> {escape(reason, 800)}" for reason in dict.fromkeys(reasons))


def merge_refused(reasons: Sequence[str], *, lacks_permission: bool, by_rule: bool) -> str:
    advice = _NO_BYPASS if by_rule else "Fix that, and give the command again."
    advice = f"The token may not merge this. {NO_PUSH_PERMISSION}" if lacks_permission else advice
    return f"GitHub refused it:\n\n{quoted(reasons)}\n\n{advice}"


def push_refused(reason: str) -> str:
    return (
        f"Nothing has landed. git said:\n\n{quoted([reason])}\n\nA stack lands by one push to the "
        f"default branch. {NO_PUSH_PERMISSION} If the branch is protected, that App must be "
        "allowed to bypass its rules."
    )


def conflict(pull: int, files: Sequence[str]) -> str:
    return (
        f"Nothing has landed, since #{pull} conflicts with the default branch in {_names(files)}. "
        "Rebase the stack, and run `ghstack` again."
    )


def nothing_to_land(pull: int) -> str:
    return f"Nothing has landed, since the default branch already has the change of #{pull}."


def missing_below(pull: int) -> str:
    return (
        f"Nothing has landed. #{pull} counts as merged, but the default branch does not have its "
        "change as it was. Rebase the stack, and submit that change again if it is missing."
    )


def not_green(mention: str, description: str) -> str:
    return (
        f"The status `drcompile` is not green: {code(description)}. Fix that and give the "
        f'command again, or comment `{mention} merge -f "{EXAMPLE_REASON}"`.'
    )


def not_green_below(where: int, description: str, mention: str) -> str:
    return (
        f"The status `drcompile` of #{where} is not green: {code(description)}. Fix that, or "
        f'accept it there with `{mention} benchmark -f "{EXAMPLE_REASON}"`.'
    )


def new_failures(failures: Sequence[Failure], where: int | None) -> str:
    return (
        f"{counted(len(failures), 'new failure')}{f' on #{where}' if where else ''}:\n\n"
        f"{checks.listed(failures, _MOST_NAMES)}\n\n"
        "Fix or re-run that and give the command again, or add `-i` to ignore it."
    )


def changes_requested(by: Sequence[str], where: int | None) -> str:
    who = some([escape(login) for login in by])
    return (
        f"{who} requested changes{f' on #{where}' if where else ''}. Have that review dismissed, "
        "or replaced by an approval. `-f` does not bypass it."
    )


def needs_approval(has: int, needs: int, where: int | None) -> str:
    return (
        f"{_subject(where)} has {counted(has, 'approval')}, and the branch's rules ask for "
        f"{needs}. `-f` does not bypass that."
    )


def is_draft(where: int | None) -> str:
    return f"{_subject(where)} is a draft. Mark it as ready for review."


def into_parent(parent: Layer, trunk: str) -> str:
    problem = f"This would go into the branch of #{parent.number}, and not into {code(trunk)}."
    if parent.state == "landed":
        return f"{problem}\n\n{stack.rebase_after(parent.number, trunk)}"
    if parent.state == "closed":
        return f"{problem} That one is closed. Change the base, or use GitHub's own button."
    return f"{problem} Merge #{parent.number} first, and then rebase this one."


def cancelled_below(where: int) -> str:
    return f"The merge was cancelled on #{where}, which it would have landed too."


def closed_below(where: int) -> str:
    return f"#{where} is in the stack, but is closed. Reopen it, or take it out of the stack."


def out_of_step(where: int) -> str:
    return (
        f"#{where} does not show the same change as ghstack's `orig` branch. Run `ghstack` again."
    )


def not_from_ghstack(commit: str) -> str:
    return (
        f"The stack has the commit {commit[:12]}, which is neither on the default branch nor a "
        "pull request's. Rebase the stack, and run `ghstack` again."
    )


def too_tall(most: int) -> str:
    return f"The stack has over {most} pull requests. Land a lower one first, and rebase."


def unread_stack(reason: str) -> str:
    return f"Could not read the stack: {escape(reason)}"


def _of(where: int | None) -> str:
    return f" of #{where}" if where else ""


def _subject(where: int | None) -> str:
    return f"#{where}" if where else "This pull request"


def _names(names: Sequence[str]) -> str:
    return some([code(name, 120) for name in names], _MOST_NAMES)
