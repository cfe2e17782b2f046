"""The status of a merge queue's commit, which comes from its pull requests without a run."""

import re
from collections.abc import Mapping

from drcompile.gate.policy import Policy
from drcompile.gate.state.gate_state import GateState
from drcompile.gate.state.log import Status, StatusState
from drcompile.gate.state.status_data import StatusData, status_with_data
from drcompile.render.markdown import messages

_ENTRY = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]+)")


def members(ref: str, parent: str, queue: Mapping[str, str]) -> list[int]:
    """Return this entry's pull request, then those ahead of it. `queue` maps commits to refs.

    The event does not list them, but each entry's ref names its pull request and its parent commit.
    """
    pulls: list[int] = []
    entry = _ENTRY.fullmatch(ref)
    while entry and int(entry[1]) not in pulls:
        ahead = queue.get(entry[2] if pulls else parent, "")
        pulls.append(int(entry[1]))
        entry = _ENTRY.fullmatch(ahead)
    return pulls


def queue_status(states: Mapping[int, GateState | None], url: str, policy: Policy) -> Status:
    """Return the commit's status. It is never pending, since no later event would update it."""

    def status(state: StatusState, text: str, link: str = url) -> Status:
        return status_with_data(StatusData(state=state), text, link, policy)

    if not states:
        return status("error", messages.QUEUE_UNKNOWN)
    for pull, state in states.items():
        if state is None:
            return status("failure", messages.queue_unmeasured(pull))
        if state.status_state != "success":
            return status("failure", f"#{pull}: {state.shown.text}", state.shown.url)
    return status("success", messages.queue_passes(sorted(states)))
