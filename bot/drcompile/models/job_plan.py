"""What the jobs of a workflow pass to each other.

The format is private, but a run can be under way during an upgrade, so its JSON keys stay.
"""

import base64
import json
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field, TypeAdapter

from drcompile.errors import UserError
from drcompile.models.base import FrozenModel
from drcompile.models.history import Record, Sha


class Job(NamedTuple):
    """What one measure job does."""

    environment: str
    shard: int


class _Plan(FrozenModel):
    model_config = ConfigDict(populate_by_name=True)

    format: Literal[1] = 1
    shards: int = 1
    """Of each environment."""
    attempt: int = 1
    """The attempt of the workflow run that made this plan. Older artifacts are not its own."""
    directory: str = ""
    """The folder of the settings."""
    environments: tuple[str, ...] = ("",)

    @property
    def jobs(self) -> dict[int, Job]:
        """The measure jobs, by their numbers."""
        shards = range(1, self.shards + 1)
        return dict(enumerate((Job(name, n) for name in self.environments for n in shards), 1))

    def encode(self) -> str:
        """Return the plan as one line of text, for a job output."""
        # Left out if they are not used, so that a job of an earlier version can read the plan.
        unused = {"directory": not self.directory, "environments": self.environments == ("",)}
        text = self.model_dump_json(by_alias=True, exclude={key for key in unused if unused[key]})
        return base64.b64encode(text.encode()).decode()


class Plan(_Plan):
    """The pull request that a workflow run is to measure."""

    pull: int
    head: Sha
    base: Sha
    """The merge base."""
    target: Sha
    """The tip of the branch that the pull request is to be merged into."""
    settings_commit: Sha
    base_key: str = Field(alias="subject")
    """Stands for the base branch and the merge base in the log."""
    fork: bool = False
    patterns: tuple[str, ...] = ()
    """The `-k` patterns. A run that has any does not set the status."""


class HistoryPlan(_Plan):
    """The commit of the default branch that a workflow run is to record."""

    commit: Sha
    """The tip of the default branch, which the settings come from too."""
    history: Sha | None
    """The tip of the data branch, so that all shards compare with the same record."""


class HistoryShardResult(FrozenModel):
    """What one shard of a `HistoryPlan` hands to the record job."""

    format: Literal[1] = 1
    commit: Sha
    environment: str = ""
    shard: int
    shards: int
    selected: list[str] = []
    """Every benchmark that was to be measured, in any shard of the environment."""
    record: Record | None = None
    """None, with no error, if the commit is recorded already."""
    error: str | None = None


def read_plan(text: str) -> Plan | HistoryPlan:
    """Decode the plan job's `plan` output."""
    try:
        fields = json.loads(base64.b64decode(text.strip(), validate=True))
        return TypeAdapter[Plan | HistoryPlan](Plan | HistoryPlan).validate_python(fields)
    except ValueError:
        raise UserError(
            "The `plan` input is not a plan of this version. Pass it the plan job's `plan` "
            "output, and use the same version of Dr. Compile in every job."
        ) from None
