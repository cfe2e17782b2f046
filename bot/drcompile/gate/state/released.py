"""Reads the state that release 0.1.0 kept only in its sentences.

Open pull requests still hold these sentences, so they are fixed here, whatever the bot says today.
"""

import re
from typing import NamedTuple

from drcompile.gate.policy import Mode

_ADVICE = re.compile(
    r"^(?:<!-- )?(?:(?:Intended|Stuck)\? A maintainer can comment |The gate only reports here).*$",
    re.MULTILINE,
)


class StatusText(NamedTuple):
    """What can be told from the description of a required status."""

    mode: Mode
    passed: bool
    running: bool


def read_status(description: str) -> StatusText:
    """Parse the description of a required status."""
    if description == "Switched off by the repository variable DRCOMPILE_MODE":
        return StatusText("off", passed=False, running=False)
    words = description.removeprefix("Report only:").strip()
    return StatusText(
        "report" if description.startswith("Report only:") else "block",
        passed=words.startswith(("No regression in", "No run needed", "Overridden by")),
        running="Measuring this commit" in words,
    )


def override_reason(description: str) -> str:
    """The reason in the description of an override's log entry."""
    return description.partition(": ")[2]


def enabled_auto_merge(comment: str) -> bool:
    """Whether a reply to `merge` says that the bot turned auto-merge on."""
    return "GitHub's auto-merge takes it from here" in comment


def split_at_advice(results: str) -> tuple[str, str]:
    """The results above and below the line on how to override. Below is empty without one."""
    above, *below = _ADVICE.split(results, maxsplit=1)
    return above, "".join(below)
