"""How the bot knows its own comments, and what it keeps hidden in the main one."""

import base64
import hashlib
import re
import zlib
from dataclasses import dataclass
from typing import Annotated

from pydantic import ConfigDict, Field

from drcompile.formats.history import MAX_TEXT, Sha
from drcompile.formats.report import BLOCKING, Verdict
from drcompile.formats.value import Value
from drcompile.gate.facts import Finished, Override
from drcompile.gate.sizes import Sizes, digest
from drcompile.render.markdown import one_line
from drcompile.render.totals import Totals

KEY = "report"
MAX_CHARACTERS = 65536
_MAX_UNPACKED = 2**20
_COMPARED = {*BLOCKING, "unchanged", "improvement"}
_MARKER = re.compile(r"<!-- drcompile ([\w-]+)(?: ([\w+/=]+))? -->")
_BODY = re.compile(r"<!-- results -->\n(.*)\n<!-- /results -->", re.DOTALL)


class Memory(Value):
    """Any writer can edit a comment, so nothing here counts unless the log bears it out."""

    model_config = ConfigDict(extra="ignore")

    result: str = ""
    """Which result the visible rows are."""
    run: int = 0
    result_sizes: str = ""
    tally: dict[Verdict, Annotated[int, Field(le=10**6)]] = Field(default_factory=dict)
    """Rows by verdict, to word the headline again when an override comes or goes."""
    checked: int | None = None
    """None in a comment of release 0.1.0."""
    unmeasured: int = 0
    same_commit: bool = False
    awaiting: int | None = None
    """The run that is due to write its result here."""
    overridden: Sha | None = None
    """The commit whose log holds the override in force."""
    reason: str = ""
    """That override's, if it is too long for a status."""
    sizes: list[Sizes] = Field(default_factory=list)

    @property
    def totals(self) -> Totals:
        compared = sum(count for verdict, count in self.tally.items() if verdict in _COMPARED)
        checked = compared if self.checked is None else self.checked
        return Totals(self.tally, checked, self.unmeasured, self.same_commit)

    def is_of(self, commit: str) -> bool:
        return self.result.startswith(commit[:16])

    def recall(self, wanted: str) -> Sizes | None:
        return next((each for each in self.sizes if digest(each) == wanted), None)

    def accepted_by(self, override: Override) -> list[Sizes]:
        return [each for each in map(self.recall, override.accepted) if each is not None]

    def reason_for(self, override: Override) -> str:
        return self.reason if reason_digest(self.reason) == override.whole else override.reason


@dataclass(frozen=True)
class Sticky:
    memory: Memory
    rows: str


def marker(key: str, memory: Memory | None = None) -> str:
    if memory is None:
        return f"<!-- drcompile {key} -->"
    packed = base64.b64encode(zlib.compress(memory.model_dump_json().encode(), 9)).decode()
    return f"<!-- drcompile {key} {packed} -->"


def kept_reason(reason: str) -> str:
    """As much as trunk's record takes."""
    return one_line(reason, MAX_TEXT)


def reason_digest(reason: str) -> str:
    return hashlib.sha256(reason.encode()).hexdigest()[:32]


def result_name(commit: str, result: Finished) -> str:
    return f"{commit[:16]}-{result.run}-{result.attempt}"


def key_of(comment: str) -> str | None:
    found = _MARKER.match(comment)
    return found[1] if found else None


def enclose(rows: str) -> str:
    return f"<!-- results -->\n{rows.strip()}\n\n<!-- /results -->"


def read(comment: str) -> Sticky:
    head, rows = _MARKER.match(comment), _BODY.search(comment.replace("\r\n", "\n"))
    try:
        packed = base64.b64decode(head[2] or "") if head else b""
        memory = Memory.model_validate_json(zlib.decompressobj().decompress(packed, _MAX_UNPACKED))
    except (ValueError, zlib.error):
        memory = Memory()
    return Sticky(memory, rows[1].strip() if rows else "")
