"""Trunk's record, as it lies on the data branch. Public: every later release must read it."""

import codecs
import contextlib
import json
from typing import Annotated, Any, Final, Literal

from pydantic import AwareDatetime, ConfigDict, Field
from pydantic.dataclasses import dataclass

from drcompile.errors import UserError
from drcompile.models.base import FrozenModel, Model, read_versioned
from drcompile.models.base import NewerFormatError as NewerFormatError
from drcompile.models.measurements import Count
from drcompile.models.report import Verdict

FORMAT: Final = 1
BRANCH, SUMMARY, ANCHORS = "drcompile-history", "summary.json", "anchors.json"
MAX_BYTES = 16 * 2**20
MAX_BENCHMARKS, MAX_CHANGES, MAX_TEXT = 5000, 1000, 400

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Percent = Annotated[float, Field(gt=-100, lt=1e9)]
Position = Annotated[int, Field(ge=0, lt=10**9)]
TOLERANT = ConfigDict(extra="ignore", allow_inf_nan=False)


class Stored(FrozenModel):
    """A part of a file on the data branch, to which a later release may have added fields."""

    model_config = TOLERANT


class CommitRef(Stored):
    """A commit of trunk."""

    commit: Sha
    position: Position
    """Its place along trunk's first parents, which orders the records."""
    date: AwareDatetime
    """When it was committed."""


class RecordedOverride(Stored):
    by: Text
    reason: Text
    cost: Annotated[dict[Text, Percent], Field(max_length=MAX_BENCHMARKS)] = {}
    """The rises that were accepted, in percent by benchmark. Empty if they are not known."""


class LandedCommit(Stored):
    """One commit that landed on trunk."""

    commit: Sha
    subject: Text
    pull: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    override: RecordedOverride | None = None

    @property
    def identity(self) -> str:
        return self.commit


class Platform(Stored):
    machine: Text
    """The CPU and the libc."""
    counter: Text
    python: Text
    torch: Text | None = None


class RecordedCause(Stored):
    """The first of a step's causes, or its caller if the commit edits only that."""

    function: Text
    file: Text
    line: int | None = None
    instructions: int
    """Head minus base, callees included."""


# There may be a million of these, and a model takes several times the memory.
@dataclass(frozen=True, slots=True, config=TOLERANT)
class RecordedResult:
    """One benchmark on two commits, on one machine."""

    verdict: Verdict
    """What the gate says of the commit against the record's `previous`."""
    base_count: Count | None = None
    head_count: Count | None = None
    change_percent: Percent | None = None
    """None where the two do not compare, or the samples scatter too widely."""
    interval: tuple[float, float] | None = None
    clear: bool = False
    """Fresh samples bore the change out, so it is not noise, however small."""
    base: Sha | None = None
    """What the counts compare with, if that is not the record's `previous`."""
    more_work: bool = False
    """It has more of something that `block-on` names."""
    quarantined: bool = False
    cause: RecordedCause | None = None

    @property
    def margin(self) -> float:
        return (self.interval[1] - self.interval[0]) / 2 if self.interval else 0.0


RecordedResults = Annotated[dict[Text, RecordedResult], Field(max_length=MAX_BENCHMARKS)]


class Record(Stored):
    """A commit, compared with the one recorded before it."""

    format: Literal[1] = FORMAT
    at: CommitRef
    previous: CommitRef
    """For the first record, the commit's parent; or itself, if it has none."""
    subject: Text
    changes: Annotated[list[LandedCommit], Field(max_length=MAX_CHANGES)] = []
    """What landed after `previous`, oldest first, down to the commit itself."""
    platform: Platform | None = None
    error: Annotated[str, Field(max_length=2000)] | None = None
    """Why the two commits could not be compared at all."""
    steps: RecordedResults = {}
    checks: RecordedResults = {}
    """Re-measurements against the anchor, which is each one's `base`."""

    @property
    def identity(self) -> str:
        return self.at.commit


class Anchor(Stored):
    """From this recorded commit on, creep is counted afresh."""

    at: CommitRef
    benchmarks: list[Text] = []
    """Empty for all."""
    by: Text
    reason: Text = ""
    date: AwareDatetime
    source: Text = ""
    """The comment or run that asked for it, so that a replay moves nothing."""

    def covers(self, name: str) -> bool:
        return not self.benchmarks or name in self.benchmarks


class Anchors(Stored):
    format: Literal[1] = FORMAT
    anchors: list[Anchor] = []

    @property
    def identity(self) -> None:
        return None


def read_file(kind: type[Model], data: bytes, name: str) -> Model:
    """Validate a history file.

    It is untrusted: a record comes from a job that ran the measured code, and anyone with write
    access can edit the branch.
    """
    return read_versioned(
        kind,
        data.removeprefix(codecs.BOM_UTF8),
        name=name,
        version=FORMAT,
        max_bytes=MAX_BYTES,
        advice="Restore it or delete it, and try again.",
    )


def file_text(value: FrozenModel, replaces: bytes | None = None) -> bytes:
    """JSON with a line for each benchmark or commit, so that it diffs well.

    It keeps the fields of the file that it `replaces` that this release does not know.
    """
    fields = {"format": FORMAT} | value.model_dump(mode="json", exclude_defaults=True)
    if replaces:
        with contextlib.suppress(UserError):  # A damaged summary is made again.
            old = read_file(type(value), replaces, "")
            _keep_unknown(old, json.loads(replaces), value, fields)
    lines = ",\n".join(f" {_json(key)}: {_spread(item)}" for key, item in fields.items())
    return f"{{\n{lines}\n}}\n".encode()


def _keep_unknown(old: Any, old_json: Any, new: Any, new_json: Any) -> None:
    """Copy unknown fields into `new_json`, for each part that is still there."""
    if isinstance(old, list):
        for item, item_json in zip(old, old_json, strict=True):
            if isinstance(item_json, dict) and (at := _place_of(item, new)) is not None:
                _keep_unknown(item, item_json, new[at], new_json[at])
    elif isinstance(old, dict):
        for key in old.keys() & new.keys():
            _keep_unknown(old[key], old_json[key], new[key], new_json[key])
    elif isinstance(old_json, dict) and _identity(old) == _identity(new):
        known = type(old).model_fields if isinstance(old, FrozenModel) else old.__dataclass_fields__
        for key, item_json in old_json.items():
            if key not in known:
                new_json[key] = item_json
            elif key in new_json:
                _keep_unknown(getattr(old, key), item_json, getattr(new, key), new_json[key])


def _place_of(part: object, parts: list[object]) -> int | None:
    wanted = _identity(part)
    return next((at for at, each in enumerate(parts) if _identity(each) == wanted), None)


def _identity(part: object) -> object:
    """What stays the same when a part is brought up to date.

    Most have none but their value: what was added to one measurement is not true of the next.
    """
    return getattr(part, "identity", part)


def _spread(item: Any) -> str:
    if isinstance(item, list) and item:
        return "[\n" + ",\n".join(f"  {_json(each)}" for each in item) + "\n ]"
    if isinstance(item, dict) and item and all(isinstance(v, dict) for v in item.values()):
        return "{\n" + ",\n".join(f"  {_json(k)}: {_json(item[k])}" for k in sorted(item)) + "\n }"
    return _json(item)


def _json(item: Any) -> str:
    return json.dumps(item, ensure_ascii=False)
