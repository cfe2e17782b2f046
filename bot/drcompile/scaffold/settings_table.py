"""The `[tool.drcompile]` table that `drcompile init` writes."""

import codecs
import json
import re
from collections.abc import Sequence

from drcompile.config_file import parse_settings
from drcompile.errors import UserError
from drcompile.models.costs import EXACT_COSTS

_SETUP_NOTE = "# `drcompile init --action` turns this on. Until then, your own environment is used."
_SETUP_OFF = re.compile(
    re.escape(_SETUP_NOTE).encode()
    + rb"""\r?\n(# setup = (?:".*"|\'\'\'(?:\r?\n#.*)*?\'\'\')\r?\n)"""
)


def starting_table(
    suite: Sequence[str], setup: str | None, *, setup_on: bool, overlay: bool
) -> str:
    """Write the table. A `setup` that is not on is written as a comment."""
    lines = [
        "[tool.drcompile]",
        f"suite = {json.dumps(suite, ensure_ascii=False)}",
        'mode = "report"  # Comments, but stays green. "block" makes it a gate.',
        f"block-on = {json.dumps(EXACT_COSTS)}",
        "other-checks = true  # The comment sorts your other CI jobs too.",
        *(['overlay = ["torch"]'] if overlay else []),
    ]
    if setup:
        value = f"'''\n{setup}\n'''" if "\n" in setup else json.dumps(setup)
        own = f"setup = {value}".splitlines()
        lines += own if setup_on else [_SETUP_NOTE, *(f"# {line}" for line in own)]
    return "\n".join(lines) + "\n"


def addition(before: bytes, table: str) -> bytes:
    """Return the bytes that append a table to a pyproject.toml that holds `before`."""
    gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
    added = (gap + table).replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
    try:
        if not before.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            parse_settings(before + added)
            return added
    except UserError:
        pass
    raise UserError(
        "Cannot append to pyproject.toml: it is not UTF-8, or `tool` is written "
        f"inline. Add these settings by hand, and run this again.\n\n{table}"
    )


def with_setup_on(file: bytes) -> bytes:
    """Turn on the `setup` that `starting_table` wrote as a comment, if it is still there."""
    return _SETUP_OFF.sub(lambda found: re.sub(rb"(?m)^# ?", b"", found[1]), file, count=1)
