"""The hidden markers that identify the bot's comments, and the data in the report comment."""

import base64
import hashlib
import re
import zlib
from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field

from drcompile.gate.state import released
from drcompile.gate.state.blocking_rows import BlockingRows, digest
from drcompile.gate.state.log import OverrideGranted, RunFinished
from drcompile.models.base import FrozenModel
from drcompile.models.checks import LogFinding
from drcompile.models.history import MAX_TEXT, Percent, Sha
from drcompile.models.report import BLOCKING, Verdict
from drcompile.render.markdown.comment import Results
from drcompile.render.totals import Totals
from drcompile.text import one_line

KEY = "report"
MAX_CHARACTERS = 65536
_MAX_UNPACKED = 2**20
_COMPARED = {*BLOCKING, "unchanged", "improvement"}
_MARKER = re.compile(r"<!-- drcompile ([\w-]+)(?: ([\w+/=]+))? -->")
_BODY = re.compile(r"<!-- results -->\n(.*)\n<!-- /results -->", re.DOTALL)
_ADVICE_START, _ADVICE_END = "<!-- advice -->", "<!-- /advice -->"


class CommentMetadata(FrozenModel):
    """The hidden data of the report comment.

    Anyone with write access can edit a comment, so nothing here counts unless the log confirms it.
    Comments store these fields by name, so none is ever renamed.
    """

    model_config = ConfigDict(extra="ignore")

    result: str = ""
    """The `result_name` of the result that the comment shows."""
    run: int = 0
    result_sizes: str = ""
    """The digest of that result's blocking rows."""
    tally: dict[Verdict, Annotated[int, Field(le=10**6)]] = Field(default_factory=dict)
    """The number of rows with each verdict, to rewrite the headline when an override changes."""
    checked: int | None = None
    """None in a comment of release 0.1.0."""
    unmeasured: int = 0
    same_commit: bool = False
    warnings: int = 0
    awaiting: int | None = None
    """The run that is due to write its result here."""
    measuring: Sha | None = None
    """The commit whose run is under way, so that a push can cancel it."""
    measured: dict[str, Sha] = Field(default_factory=dict)
    """The commit that was last measured for each recent key of trees, oldest first."""
    superseded: tuple[int, int] | None = None
    """The last run and attempt that a push has superseded."""
    overridden: Sha | None = None
    """The commit whose log holds the active override."""
    reason: str = ""
    """That override's reason, if it is too long for a status."""
    sizes: list[BlockingRows] = Field(default_factory=list)
    """The blocking rows of recent results, and those that the override accepts."""
    changes: dict[str, Percent] | None = None
    """The result's largest changes by benchmark, for the total of a stack."""
    changes_of: Sha | None = None
    """The head that `changes` hold for, which may have reused the result."""
    merging: Sha | None = None
    """The commit that a merge is waiting for, so that a push can end that request."""
    failing: Sha | None = None
    """Head, if one of its other checks has a new failure. Those above it in a stack show that."""
    logs: dict[int, LogFinding] = Field(default_factory=dict)
    """What the log of each failed job has shown. Whoever can edit this may use `merge -i` too."""

    @property
    def totals(self) -> Totals:
        compared = sum(count for verdict, count in self.tally.items() if verdict in _COMPARED)
        checked = compared if self.checked is None else self.checked
        return Totals(self.tally, checked, self.unmeasured, self.same_commit, self.warnings)

    def is_of(self, commit: str) -> bool:
        """Whether the comment shows a result for this commit."""
        return self.result.startswith(commit[:16])

    def find_by_digest(self, wanted: str) -> BlockingRows | None:
        return next((rows for rows in self.sizes if digest(rows) == wanted), None)

    def accepted_by(self, override: OverrideGranted) -> list[BlockingRows]:
        """Return the sets of rows that the override accepts and the comment still holds."""
        return [rows for rows in map(self.find_by_digest, override.accepted) if rows is not None]

    def reason_for(self, override: OverrideGranted) -> str:
        """Return the override's whole reason if the comment has it, or else the log's short one."""
        return self.reason if reason_digest(self.reason) == override.whole else override.reason


@dataclass(frozen=True)
class ReportComment:
    """The report comment as read back: its hidden data and its rendered results."""

    metadata: CommentMetadata
    rows: Results | None = None


def marker(key: str, data: str = "") -> str:
    """Return the hidden first line that identifies one of the bot's comments."""
    return f"<!-- drcompile {key} {data} -->" if data else f"<!-- drcompile {key} -->"


def report_marker(metadata: CommentMetadata) -> str:
    """Return the report comment's marker, with its metadata packed inside."""
    packed = base64.b64encode(zlib.compress(metadata.model_dump_json().encode(), 9))
    return marker(KEY, packed.decode())


def stored_reason(reason: str) -> str:
    """Cut an override's reason to the length that the history stores."""
    return one_line(reason, MAX_TEXT)


def reason_digest(reason: str) -> str:
    return hashlib.sha256(reason.encode()).hexdigest()[:32]


def result_name(commit: str, result: RunFinished) -> str:
    """Return the identifier of one attempt's result for a commit, or of the result it reuses."""
    return f"{(result.reused_from or commit)[:16]}-{result.run}-{result.attempt}"


def key_of(comment: str) -> str | None:
    """Return the key in a comment's marker, or None if it has no marker."""
    match = _MARKER.match(comment)
    return match[1] if match else None


def data_of(comment: str) -> str:
    """Return the data in a comment's marker, or an empty string."""
    match = _MARKER.match(comment)
    return (match[2] or "") if match else ""


def enclose(results: Results, advice: str | None) -> str:
    """Put the results between hidden markers, so that they can be read back without the advice."""
    # An error's output may quote the marker. A word joiner keeps that from being taken for it.
    above = results.above.replace(_ADVICE_START, _ADVICE_START.replace("<!", "<\u2060!"))
    parts = [above, _ADVICE_START, advice, _ADVICE_END, results.below]
    return "<!-- results -->\n" + "\n\n".join([*filter(None, parts), "<!-- /results -->"])


def read(comment: str) -> ReportComment:
    """Parse the report comment. Damaged metadata reads as empty."""
    try:
        packed = base64.b64decode(data_of(comment))
        metadata = CommentMetadata.model_validate_json(
            zlib.decompressobj().decompress(packed, _MAX_UNPACKED)
        )
    except (ValueError, zlib.error):
        metadata = CommentMetadata()
    enclosed = _BODY.search(comment.replace("\r\n", "\n"))
    return ReportComment(
        metadata, _results(enclosed[1]) if enclosed and enclosed[1].strip() else None
    )


def _results(enclosed: str) -> Results:
    above, has_marker, rest = enclosed.partition(_ADVICE_START)
    below = rest.partition(_ADVICE_END)[2]
    if not has_marker:
        above, below = released.split_at_advice(enclosed)
    return Results(above.strip(), below.strip())
