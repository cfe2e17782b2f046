"""The log: facts about a commit, each stored as a commit status that nobody can edit.

A fact's words are the status's description, and its fields are the fragment of its link.
"""

import hashlib
from dataclasses import dataclass
from typing import ClassVar, Literal
from urllib.parse import quote, unquote

from pydantic import ValidationError

from drcompile.formats.report import Outcome
from drcompile.formats.value import Value

REQUIRED = "drcompile"
MAX_DESCRIPTION = 140
_PREFIX = "Noted: "

State = Literal["pending", "success", "failure", "error"]


@dataclass(frozen=True)
class Status:
    context: str
    state: str
    description: str
    url: str


class Fact(Value):
    context: ClassVar[str] = f"{REQUIRED}/runs"

    text: str
    url: str
    pull: int
    subject: str
    """What the commit is compared with: see `subject_of`."""


class Seen(Fact):
    """The commit was this pull request's head."""

    need: Literal["run", "nothing", "impossible"]


class Started(Fact):
    run: int
    attempt: int
    settings: str


class Finished(Fact):
    run: int
    attempt: int
    settings: str
    outcome: Outcome
    sizes: str = ""
    """The digest of the rows that block. Empty if the run never got to report."""


class Override(Fact):
    context = f"{REQUIRED}/overrides"

    by: str
    source: str
    """The comment or label event that gave it, so that a replay of either grants nothing."""
    after: int
    """The newest issue event at the time. A later removal of the label ends the override."""
    accepts: str = ""
    """The digest of the rows that were seen. Empty if it holds for this commit only."""

    @property
    def reason(self) -> str:
        return self.text.partition(": ")[2]


class Withdrawn(Fact):
    context = f"{REQUIRED}/overrides"

    source: str


class MergeAsked(Fact):
    context = f"{REQUIRED}/merges"

    source: str


class MergeAnswered(Fact):
    context = f"{REQUIRED}/merges"

    source: str


_KINDS = {
    kind.__name__: kind
    for kind in (Seen, Started, Finished, Override, Withdrawn, MergeAsked, MergeAnswered)
}


def subject_of(branch: str, merge_base: str | None) -> str:
    """A result holds for one base branch and one merge base."""
    return hashlib.sha256(f"{branch}\0{merge_base}".encode()).hexdigest()[:16]


def fit(text: str, limit: int = MAX_DESCRIPTION) -> str:
    """GitHub refuses a longer description, and any character above U+FFFF."""
    kept = "".join(c for c in " ".join(text.split()) if ord(c) <= 0xFFFF and c.isprintable())
    plain = " ".join(kept.split())
    return plain if len(plain) <= limit else plain[: limit - 1].rstrip() + "…"


def note(text: str) -> str:
    """A fact's text as it will read back from the log."""
    return fit(text, MAX_DESCRIPTION - len(_PREFIX))


def to_status(fact: Fact) -> Status:
    """Always `success`: a fact must not add a cross or a spinner of its own to the pull request."""
    values = [quote(str(getattr(fact, name)), safe="") for name in _fields(type(fact))]
    link = f"{fact.url}#{','.join([type(fact).__name__, *values])}"
    return Status(fact.context, "success", _PREFIX + note(fact.text), link)


def from_status(status: Status) -> Fact | None:
    url, _, fragment = status.url.partition("#")
    name, *values = fragment.split(",")
    kind = _KINDS.get(name)
    if kind is None or kind.context != status.context.lower():
        return None
    fields = dict(zip(_fields(kind), map(unquote, values), strict=False))
    try:
        text = status.description.removeprefix(_PREFIX)
        return kind.model_validate({"text": text, "url": url, **fields})
    except ValidationError:
        return None


def _fields(kind: type[Fact]) -> list[str]:
    """Stored by position, so a new field goes last and has a default."""
    return [name for name in kind.model_fields if name not in ("text", "url")]
