"""Writes GitHub's Markdown, so that untrusted text can never become markup."""

import re
from collections.abc import Iterable, Sequence

from drcompile.text import one_line, printable

_MARKUP = re.compile(r"[\\`*\[\]<>~$&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+#=]", re.I)
# GitHub finds mentions, references and emoji after parsing, where an escape no longer helps.
_AUTOLINKS = re.compile(r"@(?=\S)|#(?=\d)|:(?=[\w+-]+:)|(?<=\bGH)-(?=\d)", re.I)
_WORD_JOINER = "&#8288;"


def escape(raw: str, most: int = 400) -> str:
    """Escape text as one line that shows as it was typed, with no links and no mentions."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(raw, most))
    escaped = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)
    return _AUTOLINKS.sub(rf"\g<0>{_WORD_JOINER}", escaped).replace("|", "&#124;")


def code(raw: str, most: int = 200) -> str:
    """Format text as inline code, on one line."""
    line = one_line(raw, most) or " "
    fence = _fence(line, 1)
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def escape_keeping_code(raw: str, most: int = 1000) -> str:
    """Escape one of our own messages, keeping what it has in backticks as code."""
    pieces = re.split(r"(\s*)`([^`]+)`(?!`)(\s*)", one_line(raw, most))
    written = [escape(pieces[0], most)]
    for index in range(1, len(pieces), 4):
        before, quoted, after, rest = pieces[index : index + 4]
        written += [before, code(quoted), after, escape(rest, most)]
    return "".join(written)


def block(raw: str, lines: int = 12) -> str:
    """Format the last lines of the text as a code block."""
    kept = [line.rstrip()[:240] for line in printable(raw).strip("\n").split("\n")[-lines:]]
    fence = _fence("\n".join(kept), 3)
    return "\n".join([f"{fence}text", *kept, fence])


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: bool = False) -> str:
    """Format a table. Columns after the first are right-aligned, unless `left` is set."""
    rule = ["---", *["---" if left else "--:"] * (len(header) - 1)]
    lines = ([cell.replace("|", r"\|") for cell in cells] for cells in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def folded(summary: str, parts: Iterable[str]) -> str:
    """Wrap paragraphs in a collapsed section. `summary` is HTML, so it must be trusted text."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _fence(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", content))])
