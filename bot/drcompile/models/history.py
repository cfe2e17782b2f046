"""The files on the history branch. The format is public: every later release must read it."""

import codecs
import contextlib
import json
from dataclasses import field
from typing import Annotated, Any, Final, Literal

from pydantic import AwareDatetime, ConfigDict, Field
from pydantic.dataclasses import dataclass

from drcompile.errors import UserError
from drcompile.models.base import FrozenModel, Model, read_versioned
from drcompile.models.costs import Quantity
from drcompile.models.measurements import Count
from drcompile.models.report import Verdict

FORMAT: Final = 1
BRANCH, SUMMARY, ANCHORS = "drcompile-history", "summary.json", "anchors.json"
MAX_BYTES = 32 * 2**20
MAX_BENCHMARKS, MAX_CHANGES, MAX_TEXT = 5000, 1000, 400
MAX_MEASURES = 200

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Percent = Annotated[float, Field(gt=-100, lt=1e9)]
Position = Annotated[int, Field(ge=0, lt=10**9)]
TOLERANT = ConfigDict(extra="ignore", allow_inf_nan=False)


class Stored(FrozenModel):
    """The base of the history models. It ignores fields that a later release has added."""

    model_config = TOLERANT


class CommitRef(Stored):
    """A commit on the default branch."""

    commit: Sha
    position: Position
    """Its index along the first parents of the default branch, which orders the records."""
    date: AwareDatetime
    """When it was committed."""


class RecordedOverride(Stored):
    """The override that a pull request was merged with."""

    by: Text
    reason: Text
    cost: Annotated[dict[Text, Percent], Field(max_length=MAX_BENCHMARKS)] = {}
    """The accepted increases, in percent by benchmark. Empty if they are not known."""


class RecordedRevert(Stored):
    """Why a commit reverts these pull requests, as the command `revert` was told."""

    by: Text
    reason: Text
    kind: Text
    pulls: Annotated[list[Annotated[int, Field(gt=0, lt=2**31)]], Field(max_length=100)] = []


class LandedCommit(Stored):
    """A commit on the default branch, with the pull request that it came from."""

    commit: Sha
    subject: Text
    pull: Annotated[int, Field(gt=0, lt=2**31)] | None = None
    override: RecordedOverride | None = None
    revert: RecordedRevert | None = None

    @property
    def identity(self) -> str:
        return self.commit


class Platform(Stored):
    """The machine and software that a record was measured with."""

    machine: Text
    """The CPU and the libc."""
    counter: Text
    python: Text
    torch: Text | None = None


class RecordedCause(Stored):
    """The main cause of a change, or its caller if the commit edits only the caller."""

    function: Text
    file: Text
    line: int | None = None
    instructions: int
    """Head minus base, callees included."""


@dataclass(frozen=True, slots=True, config=TOLERANT)
class RecordedCost:
    """One measure of a cost other than instructions, at both commits."""

    base: Quantity
    head: Quantity
    unit: Text
    rose: bool = False
    """It clearly rose."""


# A dataclass, because there may be a million of these and a model takes several times the memory.
@dataclass(frozen=True, slots=True, config=TOLERANT)
class RecordedResult:
    """The comparison of one benchmark between two commits, on one machine."""

    verdict: Verdict
    """The gate's verdict on the commit, compared with the record's `previous`."""
    base_count: Count | None = None
    head_count: Count | None = None
    change_percent: Percent | None = None
    """None if the commits cannot be compared, or the samples are too noisy."""
    interval: tuple[float, float] | None = None
    clear: bool = False
    """The change is significant: new samples confirmed it, however small it is."""
    base: Sha | None = None
    """The commit that the counts are compared with, if it is not the record's `previous`."""
    more_work: bool = False
    """A cost that `block-on` named at the time went up."""
    quarantined: bool = False
    cause: RecordedCause | None = None
    warnings: Annotated[tuple[Text, ...], Field(max_length=MAX_MEASURES)] = ()
    """The costs that clearly rose. Like the verdict, it compares with the record's `previous`."""
    costs: Annotated[dict[Text, RecordedCost], Field(max_length=MAX_MEASURES)] = field(
        default_factory=dict
    )
    """By measure, for the same two commits as the counts. A step leaves out those that are 0."""

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval, in percentage points."""
        return (self.interval[1] - self.interval[0]) / 2 if self.interval else 0.0


RecordedResults = Annotated[dict[Text, RecordedResult], Field(max_length=MAX_BENCHMARKS)]


class Record(Stored):
    """The results for one commit, compared with the commit recorded before it."""

    format: Literal[1] = FORMAT
    at: CommitRef
    previous: CommitRef
    """What it is compared with. For the first record: the commit's parent, or else itself."""
    subject: Text
    changes: Annotated[list[LandedCommit], Field(max_length=MAX_CHANGES)] = []
    """The commits after `previous`, oldest first, up to and including this one."""
    platform: Platform | None = None
    error: Annotated[str, Field(max_length=2000)] | None = None
    """Why the two commits could not be compared at all."""
    steps: RecordedResults = {}
    """The result of each benchmark, by name."""
    checks: RecordedResults = {}
    """Re-measurements against the anchor, by benchmark. Each one's `base` is that anchor."""

    @property
    def identity(self) -> str:
        return self.at.commit


class Anchor(Stored):
    """A move of the anchor: from now on, creep is counted from this recorded commit."""

    at: CommitRef
    benchmarks: list[Text] = []
    """The benchmarks that it applies to. Empty means all."""
    by: Text
    reason: Text = ""
    date: AwareDatetime
    source: Text = ""
    """The comment or run that asked for the move, so that a repeated event moves nothing."""

    def covers(self, name: str) -> bool:
        return not self.benchmarks or name in self.benchmarks


class Anchors(Stored):
    """Every move of the anchor, oldest first."""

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
    """Serialise a history file as JSON with one line per benchmark or commit, so it diffs well.

    `replaces` is the old content. Fields in it that this release does not know are kept.
    """
    fields = {"format": FORMAT} | value.model_dump(mode="json", exclude_defaults=True)
    if replaces:
        with contextlib.suppress(UserError):  # A damaged summary is simply rebuilt.
            old = read_file(type(value), replaces, "")
            _keep_unknown(old, json.loads(replaces), value, fields)
    lines = ",\n".join(f" {_json(key)}: {_json_by_line(item)}" for key, item in fields.items())
    return f"{{\n{lines}\n}}\n".encode()


def _keep_unknown(old: Any, old_json: Any, new: Any, new_json: Any) -> None:
    """Copy unknown fields from `old_json` to `new_json`, for each object that both have."""
    if isinstance(old, list):
        for item, item_json in zip(old, old_json, strict=True):
            if isinstance(item_json, dict) and (index := _index_of(item, new)) is not None:
                _keep_unknown(item, item_json, new[index], new_json[index])
    elif isinstance(old, dict):
        for key in old.keys() & new.keys():
            _keep_unknown(old[key], old_json[key], new[key], new_json[key])
    elif isinstance(old_json, dict) and _identity(old) == _identity(new):
        known_fields = (
            type(old).model_fields if isinstance(old, FrozenModel) else old.__dataclass_fields__
        )
        for key, item_json in old_json.items():
            if key not in known_fields:
                new_json[key] = item_json
            elif key in new_json:
                _keep_unknown(getattr(old, key), item_json, getattr(new, key), new_json[key])


def _index_of(item: object, items: list[object]) -> int | None:
    wanted = _identity(item)
    return next((index for index, other in enumerate(items) if _identity(other) == wanted), None)


def _identity(item: object) -> object:
    """Return the key that matches an object with its updated version.

    Most objects match only an equal one, because a field that a later release added to one
    measurement is not true of the next.
    """
    return getattr(item, "identity", item)


def _json_by_line(item: Any) -> str:
    if isinstance(item, list) and item:
        return "[\n" + ",\n".join(f"  {_json(element)}" for element in item) + "\n ]"
    if isinstance(item, dict) and item and all(isinstance(v, dict) for v in item.values()):
        return "{\n" + ",\n".join(f"  {_json(k)}: {_json(item[k])}" for k in sorted(item)) + "\n }"
    return _json(item)


def _json(item: Any) -> str:
    return json.dumps(item, ensure_ascii=False)
