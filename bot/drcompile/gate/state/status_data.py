"""What a required status rests on, kept in its link.

A sweep lists every open pull request's status in one request, and can tell from this alone which
of them are out of date.
"""

from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, ValidationError

from drcompile.gate.policy import Mode, Policy
from drcompile.gate.state import links, released
from drcompile.gate.state.log import REQUIRED, State, Status, fit
from drcompile.models.base import Value
from drcompile.render.markdown import messages

_TAG = "Verdict"


def _split(value: object) -> object:
    return value.split(".") if isinstance(value, str) else value


def _joined(value: object) -> str:
    return ".".join(map(str, sorted(value))) if isinstance(value, frozenset) else str(value)


class Stamp(Value):
    """Open pull requests hold these by name, so no field is ever renamed."""

    model_config = ConfigDict(extra="ignore")

    state: State = "pending"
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


def stamped(stamp: Stamp, description: str, url: str, policy: Policy) -> Status:
    """The required status in the policy's mode, from how it would read in block mode."""
    stamp = stamp.model_copy(update={"mode": policy.mode, "variable": policy.forced_mode})
    named = {key: _joined(value) for key, value in stamp.model_dump(exclude_defaults=True).items()}
    link = links.write(links.Link(links.read(url).url, _TAG, (), named))
    status = Status(REQUIRED, stamp.state, fit(description), link)
    if policy.mode == "block":
        return status
    report_only = fit(f"{messages.REPORT_ONLY} {description}")
    text = messages.SWITCHED_OFF if policy.mode == "off" else report_only
    return replace(status, state="success", description=text)


def stamp_of(status: Status) -> Stamp:
    link = links.read(status.url)
    try:
        return Stamp.model_validate(link.named) if link.tag == _TAG else _inferred(status)
    except ValidationError:
        return Stamp()


def _inferred(status: Status) -> Stamp:
    """The stamp of a status from release 0.1.0, which set none."""
    text = released.read_status(status.description)
    if text.mode == "off":
        return Stamp(mode="off", variable="off", inferred=True)
    passed = status.state == "success" and (text.passed or text.mode == "block")
    state: State = "success" if passed else "pending"
    return Stamp(state=state, running=text.running, mode=text.mode, inferred=True)
