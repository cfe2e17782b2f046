"""What a required status rests on, kept in its link.

A sweep lists every open pull request's status in one request, and can tell from this alone which
of them are out of date.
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
    """Open pull requests hold these by name, so no field is ever renamed."""

    model_config = ConfigDict(extra="ignore")

    state: StatusState = "pending"
    """What the status would be in block mode."""
    running: bool = False
    policy: str = ""
    """The fingerprint that it was worked out under. Empty if it has yet to be worked out."""
    pulls: Annotated[frozenset[int], BeforeValidator(_split)] = frozenset()
    """The pull requests whose verdicts it stands for."""
    branches: Annotated[frozenset[str], BeforeValidator(_split)] = frozenset()
    """The digests of their base branches."""
    overridden: Annotated[frozenset[int], BeforeValidator(_split)] = frozenset()
    """Those of them that an override covers."""
    mode: Mode = "block"
    variable: Mode | None = None
    """DRCOMPILE_MODE, as the job that set it had it."""
    inferred: bool = False
    """The status has no stamp, so its settings and pull requests are not known."""


def status_with_data(data: StatusData, description: str, url: str, policy: Policy) -> Status:
    """The required status in the policy's mode, from how it would read in block mode."""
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
    link = links.read(status.url)
    try:
        return StatusData.model_validate(link.named) if link.tag == _TAG else _inferred(status)
    except ValidationError:
        return StatusData()


def _inferred(status: Status) -> StatusData:
    """The stamp of a status from release 0.1.0, which set none."""
    text = released.read_status(status.description)
    if text.mode == "off":
        return StatusData(mode="off", variable="off", inferred=True)
    passed = status.state == "success" and (text.passed or text.mode == "block")
    state: StatusState = "success" if passed else "pending"
    return StatusData(state=state, running=text.running, mode=text.mode, inferred=True)
