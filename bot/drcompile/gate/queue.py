"""A merge queue's commit is not measured: it takes the verdicts of the pull requests in it."""

import re
from collections.abc import Mapping

from drcompile.gate.facts import REQUIRED, Status, fit
from drcompile.gate.fold import Verdict
from drcompile.render import messages

_ENTRY = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]+)")


def members(ref: str, parent: str, queue: Mapping[str, str]) -> list[int]:
    """This entry's pull request, then those ahead of it. `queue` maps commits to their refs.

    The payload lists none. Each entry's ref names its pull request and the commit it is built on.
    """
    pulls: list[int] = []
    entry = _ENTRY.fullmatch(ref)
    while entry and int(entry[1]) not in pulls:
        ahead = queue.get(entry[2] if pulls else parent, "")
        pulls.append(int(entry[1]))
        entry = _ENTRY.fullmatch(ahead)
    return pulls


def queue_status(verdicts: Mapping[int, Verdict | None], url: str) -> Status:
    """Never pending: no later event would reach this commit, and the queue would stall."""
    if not verdicts:
        return Status(REQUIRED, "error", messages.QUEUE_UNKNOWN, url)
    for pull, verdict in verdicts.items():
        if verdict is None:
            return Status(REQUIRED, "failure", messages.queue_unmeasured(pull), url)
        if verdict.state != "success":
            text = fit(f"#{pull}: {verdict.shown.text}")
            return Status(REQUIRED, "failure", text, verdict.shown.url)
    return Status(REQUIRED, "success", fit(messages.queue_passes(sorted(verdicts))), url)
