"""What the plan job hands to the other two. Private, and read by the same version only."""

import base64
import json
from typing import Annotated, Literal

from pydantic import Field

from drcompile.errors import UserError
from drcompile.formats.value import Value

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]


class Plan(Value):
    format: Literal[1] = 1
    pull: int
    head: Sha
    base: Sha
    """The merge base."""
    target: Sha
    """The tip of the branch that the pull request is to be merged into."""
    settings_commit: Sha
    subject: str
    """Stands for the base branch and the merge base in the log."""
    fork: bool = False
    patterns: tuple[str, ...] = ()
    """Set for a run that only informs."""
    shards: int = 1
    attempt: int = 1
    """The attempt of the workflow run that made this plan. Older artifacts are not its own."""

    def encode(self) -> str:
        return base64.b64encode(self.model_dump_json().encode()).decode()


def read_plan(text: str) -> Plan:
    try:
        return Plan.model_validate(json.loads(base64.b64decode(text.strip(), validate=True)))
    except ValueError:
        raise UserError(
            "The `plan` input is not a plan of this version. Pass it the plan job's `plan` "
            "output, and use the same version of Dr. Compile in every job."
        ) from None
