"""Plain text: decoding it, cleaning it, shortening it, and counting things in words."""

import logging
import re
from collections.abc import Sequence

from bs4.dammit import UnicodeDammit

# It warns of lost characters whenever a file is empty.
logging.getLogger("bs4.dammit").disabled = True

# Control characters, and those that reorder what is shown.
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Decode a user's file by its byte order mark, or else as the first encoding that fits.

    Statistical detectors take some short UTF-8 files for cp1252, and a misread setting can change
    a verdict. Latin-1 fits any bytes, so nothing is left to a guess.
    """
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def one_line(raw: str, most: int = 400) -> str:
    line = " ".join(_UNSEEN.sub(" ", raw).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def printable(raw: str) -> str:
    """The lines as they are, less colour codes and whatever else a terminal would obey."""
    return _UNSEEN.sub(" ", re.sub(r"\x1b\[[0-9;]*m", "", raw).replace("\r\n", "\n"))


def storable(text: str) -> str:
    """A path or a name need not be UTF-8, and JSON cannot hold what Python keeps of its bytes."""
    return text.encode(errors="replace").decode()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
