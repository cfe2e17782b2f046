"""The data in a required status's link, which says what the status was worked out from.

A sweep lists every open pull request's status in one request, and can tell from this alone which of
them are out of date.
"""

from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, ValidationError

from drcompile.gate.policy import Mode, Policy
from drcompile.gate.state import links, released
from drcompile.gate.state.log import STATUS_CONTEXT, Status, StatusState, truncate_description
from drcompile.models.base import FrozenModel
from drcompile.render.markdown import messages

_TAG = "Verdict"


def _split(value: object) -> object:
    return value.split(".") if isinstance(value, str) else value


def _joined(value: object) -> str:
    return ".".join(map(str, sorted(value))) if isinstance(value, frozenset) else str(value)


class StatusData(FrozenModel):
    """The fields in the link. Open pull requests hold them by name, so none is ever renamed."""

    model_config = ConfigDict(extra="ignore")

    state: StatusState = "pending"
    """What the status would be in block mode."""
    running: bool = False
    policy: str = ""
    """The fingerprint of the policy that it was worked out under. Empty for a placeholder."""
    pulls: Annotated[frozenset[int], BeforeValidator(_split)] = frozenset()
    """The pull requests whose verdicts it stands for."""
    branches: Annotated[frozenset[str], BeforeValidator(_split)] = frozenset()
    """The digests of their base branches."""
    bases: Annotated[frozenset[str], BeforeValidator(_split)] = frozenset()
    """Their base keys, which also depend on the merge base."""
    overridden: Annotated[frozenset[int], BeforeValidator(_split)] = frozenset()
    """The pull requests that an override covers."""
    mode: Mode = "block"
    variable: Mode | None = None
    """The value of DRCOMPILE_MODE in the job that set the status."""
    inferred: bool = False
    """The link has no data, so the settings and pull requests are not known."""


def status_with_data(data: StatusData, description: str, url: str, policy: Policy) -> Status:
    """Build the required status for the policy's mode. The arguments are as for block mode."""
    data = data.model_copy(update={"mode": policy.mode, "variable": policy.forced_mode})
    named = {key: _joined(value) for key, value in data.model_dump(exclude_defaults=True).items()}
    link = links.write(links.Link(links.read(url).url, _TAG, (), named))
    status = Status(STATUS_CONTEXT, data.state, truncate_description(description), link)
    if policy.mode == "block":
        return status
    report_only = truncate_description(f"{messages.REPORT_ONLY} {description}")
    text = messages.SWITCHED_OFF if policy.mode == "off" else report_only
    return replace(status, state="success", description=text)


def status_data_of(status: Status) -> StatusData:
    """Read the data back from a required status."""
    link = links.read(status.url)
    try:
        return StatusData.model_validate(link.named) if link.tag == _TAG else _inferred(status)
    except ValidationError:
        return StatusData()


def _inferred(status: Status) -> StatusData:
    """Infer the data of a status from release 0.1.0, which stored none."""
    text = released.read_status(status.description)
    if text.mode == "off":
        return StatusData(mode="off", variable="off", inferred=True)
    passed = status.state == "success" and (text.passed or text.mode == "block")
    state: StatusState = "success" if passed else "pending"
    return StatusData(state=state, running=text.running, mode=text.mode, inferred=True)
