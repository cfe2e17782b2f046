"""Reading a project's `pyproject.toml`."""

import re
import tomllib
from pathlib import Path

from drcompile.text import decode

Table = dict[str, object]


def to_text(data: bytes) -> str:
    """Decode the file, and replace the line ends and no-break spaces that TOML would refuse."""
    return re.sub(r"\r\n?", "\n", decode(data)).replace("\xa0", " ")


def parse(text: str) -> Table:
    """Parse TOML. Raises ValueError if it is not valid."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parse_or_none(text: str) -> Table | None:
    """Parse TOML, or return None if it is not valid."""
    try:
        return parse(text)
    except ValueError:
        return None


def read(folder: Path) -> Table:
    """Parse the folder's pyproject.toml. A missing or invalid file counts as empty."""
    try:
        return parse(to_text((folder / "pyproject.toml").read_bytes()))
    except (OSError, ValueError):
        return {}


def value_at(value: object, *keys: str) -> object:
    """Return the value under these nested keys, or None if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table_at(document: Table | None, *keys: str) -> Table | None:
    """Return the table under these nested keys, or None if there is no table."""
    value = value_at(document, *keys)
    return value if isinstance(value, dict) else None


def strings_at(document: Table | None, *keys: str) -> list[str]:
    """Return the string or strings under these nested keys, ignoring values of other types."""
    value = value_at(document, *keys)
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]
