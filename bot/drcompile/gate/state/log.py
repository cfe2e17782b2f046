"""The log of a commit. Each entry is stored as a commit status, which nobody can edit.

An entry's fields are in the fragment of its link. Open pull requests hold these links, so a class's
`context`, `tag` and order of `positions` never change, nor do its other fields' names.
"""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import ValidationError

from drcompile.gate.state import links, released
from drcompile.models.base import FrozenModel
from drcompile.models.report import Outcome

STATUS_CONTEXT = "drcompile"
MAX_DESCRIPTION = 140
_PREFIX = "Noted: "

StatusState = Literal["pending", "success", "failure", "error"]
Need = Literal["run", "nothing", "impossible"]
"""Whether a commit needs a run, needs none, or cannot be measured."""


@dataclass(frozen=True)
class Status:
    """A commit status, as GitHub stores it."""

    context: str
    state: str
    description: str
    url: str


class LogEntry(FrozenModel):
    """Something that happened to a commit."""

    context: ClassVar[str] = f"{STATUS_CONTEXT}/runs"
    tag: ClassVar[str]
    positions: ClassVar[tuple[str, ...]]
    """The fields that are stored by position. Others go by name, and need a default."""
    caption: ClassVar[str | None] = None
    """A fixed description, for an entry whose text would mislead beside a green tick."""

    text: str
    url: str
    pull: int
    base_key: str
    """What the commit is compared with: see `base_key_of`."""


class HeadSeen(LogEntry):
    """The commit was this pull request's head."""

    tag = "Seen"
    positions = ("pull", "base_key", "need")
    caption = "a new commit, base or settings. The status drcompile has the verdict"

    need: Need
    settings: str = ""
    """The digest of the settings that a run needs in order to count. Empty for the newest run's."""
    policy: str = ""
    """The fingerprint of the policy that `need` and overrides were judged by."""
    branch: str = ""
    """The digest of the base branch's name."""


class RunStarted(LogEntry):
    """A workflow run began to measure the commit."""

    tag = "Started"
    positions = ("pull", "base_key", "run", "attempt", "settings")
    caption = "a run has started. The status drcompile has the verdict"

    run: int
    attempt: int
    settings: str
    trees: str = ""
    """What the run measures: see `trees_key_of`. Empty if that is not known."""
    reused_from: str = ""
    """If the entry is a copy, the commit with the same trees that is being measured."""


class RunFinished(LogEntry):
    """A workflow run reported its result, or was found to have died."""

    tag = "Finished"
    positions = ("pull", "base_key", "run", "attempt", "settings", "outcome", "rows_digest")
    caption = "a run has ended. The status drcompile has the verdict"

    run: int
    attempt: int
    settings: str
    outcome: Outcome
    rows_digest: str = ""
    """The digest of the rows that block. Empty if the run never got to report."""
    reused_from: str = ""
    """If the entry is a copy, the commit with the same trees that was measured."""
    reverts: str = ""
    """If it passes only because it is an exact revert, the commit that it reverts."""


class RunSuperseded(LogEntry):
    """Nobody needs the run any more. Unless it still gives a result, it counts as never started."""

    tag = "Superseded"
    positions = ("pull", "base_key", "run", "attempt")

    run: int
    attempt: int


class RunAwaited(LogEntry):
    """This pull request waits for a run that another started, as its head has the same trees."""

    tag = "Awaited"
    positions = ("pull", "base_key")


class OverrideGranted(LogEntry):
    """Somebody accepted the commit's result, or an earlier override was carried over to it."""

    context = f"{STATUS_CONTEXT}/overrides"
    tag = "Override"
    positions = ("pull", "base_key", "by", "source", "after", "accepts")

    by: str
    source: str
    """The comment or label event that granted it, so that replaying either grants nothing."""
    after: int
    """The newest issue event at the time. A later removal of the label ends the override."""
    accepts: str = ""
    """The digests of the accepted rows, joined by dots. Empty if it covers this commit only."""
    settings: str = ""
    """For an override that was carried over, the digest of the settings it was checked under."""
    short_reason: str = ""
    """The reason, cut to the length of a status. Empty in an entry of release 0.1.0."""
    whole: str = ""
    """The digest of the whole reason, if `short_reason` has lost some of it."""

    @property
    def accepted(self) -> list[str]:
        return self.accepts.split(".") if self.accepts else []

    @property
    def reason(self) -> str:
        return self.short_reason or released.override_reason(self.text)


class OverrideRevoked(LogEntry):
    """The override from `source` has ended."""

    context = f"{STATUS_CONTEXT}/overrides"
    tag = "Withdrawn"
    positions = ("pull", "base_key", "source")

    source: str


class MergeRequested(LogEntry):
    """Somebody asked the bot to merge the commit."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "MergeAsked"
    positions = ("pull", "base_key", "source")

    source: str
    forced: bool = False
    ignored: str = ""
    """For `merge -i`, the keys of the checks that were failing, joined by dots."""
    below: str = ""
    """The digest of the heads of the pull requests below, in a stack of ghstack's."""


class MergeCancelled(LogEntry):
    """The comment `source` withdrew the requests of all earlier comments."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "MergeCancelled"
    positions = ("pull", "base_key", "source")

    source: str


class MergeResolved(LogEntry):
    """The request from `source` has succeeded or failed, or the landing `source` is announced."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "MergeAnswered"
    positions = ("pull", "base_key", "source")
    caption = "the request to merge has been answered in a comment"

    source: str


class Landed(LogEntry):
    """The bot pushed a ghstack pull request's change to the default branch, as `commit`."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "Landed"
    positions = ("pull", "base_key", "commit", "head")

    commit: str
    head: str
    """The head that landed, which a push may have replaced at the last moment."""


class RevertOpened(LogEntry):
    """The bot opened the pull request `revert`, to undo this one's `commit`."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "RevertOpened"
    positions = ("pull", "base_key", "commit", "revert", "by", "kind", "source")

    commit: str
    revert: int
    by: str
    kind: str
    source: str
    reason: str = ""


class Reverted(LogEntry):
    """The revert of this pull request's `commit` has been merged."""

    context = f"{STATUS_CONTEXT}/merges"
    tag = "Reverted"
    positions = ("pull", "base_key", "commit")

    commit: str


_KINDS = {
    kind.tag: kind
    for kind in (
        HeadSeen,
        RunStarted,
        RunFinished,
        RunSuperseded,
        RunAwaited,
        OverrideGranted,
        OverrideRevoked,
        MergeRequested,
        MergeCancelled,
        MergeResolved,
        Landed,
        RevertOpened,
        Reverted,
    )
}


def base_key_of(branch: str, merge_base: str | None) -> str:
    """Hash a base branch and a merge base. A result holds only for that pair."""
    return hashlib.sha256(f"{branch}\0{merge_base}".encode()).hexdigest()[:16]


def trees_key_of(branch: str, merge_base_tree: str, head_tree: str) -> str:
    """Hash a base branch and the trees of both sides. Commits with one key measure the same."""
    # An author chooses the trees, so the key is too long to search for a collision.
    return hashlib.sha256(f"{branch}\0{merge_base_tree}\0{head_tree}".encode()).hexdigest()[:40]


def branch_digest(branch: str) -> str:
    return hashlib.sha256(branch.encode()).hexdigest()[:12]


def truncate_description(text: str, limit: int = MAX_DESCRIPTION) -> str:
    """Fit text to a status. GitHub refuses a longer one, and any character above U+FFFF."""
    kept = "".join(c for c in " ".join(text.split()) if ord(c) <= 0xFFFF and c.isprintable())
    plain = " ".join(kept.split())
    return plain if len(plain) <= limit else plain[: limit - 1].rstrip() + "…"


def log_description(text: str) -> str:
    """Return an entry's text as it will read back from the log."""
    return truncate_description(text, MAX_DESCRIPTION - len(_PREFIX))


def to_status(entry: LogEntry) -> Status:
    """Encode an entry. It is always `success`, so that it adds no failed or pending check."""
    values = [str(getattr(entry, name)) for name in entry.positions]
    rest = entry.model_dump(exclude={"text", "url", *entry.positions}, exclude_defaults=True)
    named = {name: str(value) for name, value in rest.items()}
    named |= {"text": log_description(entry.text)} if entry.caption else {}
    link = links.write(links.Link(entry.url, entry.tag, values, named))
    return Status(
        entry.context, "success", _PREFIX + (entry.caption or log_description(entry.text)), link
    )


def from_status(status: Status) -> LogEntry | None:
    """Decode an entry, or return None if the status is not one."""
    link = links.read(status.url)
    kind = _KINDS.get(link.tag)
    if kind is None or kind.context != status.context.lower():
        return None
    fields = {
        "text": status.description.removeprefix(_PREFIX),
        **{name: value for name, value in link.named.items() if name in kind.model_fields},
        **dict(zip(kind.positions, link.values, strict=False)),
        "url": link.url,
    }
    try:
        return kind.model_validate(fields)
    except ValidationError:
        return None
