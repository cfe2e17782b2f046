"""Plain text: decoding it, cleaning it, shortening it, and counting things in words."""

import logging
import re
from collections.abc import Sequence

from bs4.dammit import UnicodeDammit

# It warns of lost characters whenever a file is empty.
logging.getLogger("bs4.dammit").disabled = True

# Control characters, and those that change the direction of text.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Decode a user's file by its byte order mark, or else as the first encoding that fits.

    Statistical detectors take some short UTF-8 files for cp1252, and a misread setting can change
    a verdict. Latin-1 fits any bytes, so nothing is left to a guess.
    """
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def one_line(raw: str, most: int = 400) -> str:
    """Put text on one line of at most `most` characters, with no control characters."""
    line = " ".join(_INVISIBLE.sub(" ", raw).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def printable(raw: str) -> str:
    """Remove colour codes and control characters, and keep the line breaks."""
    return _INVISIBLE.sub(" ", re.sub(r"\x1b\[[0-9;]*m", "", raw).replace("\r\n", "\n"))


def storable(text: str) -> str:
    """Make text safe for JSON, by replacing the bytes of a path or name that are not UTF-8."""
    return text.encode(errors="replace").decode()


def counted(number: int, noun: str) -> str:
    """Put a number before its noun: "1 file", "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[str], most: int = 5) -> str:
    """List the first few items, and count the rest: "a, b and 3 more"."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
