"""GitHub's Markdown, with users' text kept as text."""

import re
from collections.abc import Iterable, Sequence

from drcompile.text import one_line, printable

_MARKUP = re.compile(r"[\\`*\[\]<>~$&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+#=]", re.I)
# GitHub finds mentions, references and emoji after parsing, where an escape no longer helps.
_SUMMONS = re.compile(r"@(?=\S)|#(?=\d)|:(?=[\w+-]+:)|(?<=\bGH)-(?=\d)", re.I)
_WORD_JOINER = "&#8288;"


def escape(raw: str, most: int = 400) -> str:
    """One line that shows as it was typed, and links to and notifies nobody."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(raw, most))
    escaped = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", escaped)
    return _SUMMONS.sub(rf"\g<0>{_WORD_JOINER}", escaped).replace("|", "&#124;")


def code(raw: str, most: int = 200) -> str:
    line = one_line(raw, most) or " "
    fence = _fence(line, 1)
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def escape_keeping_code(raw: str, most: int = 1000) -> str:
    """One of our own messages: what it puts in backticks is code, and the rest is text."""
    pieces = re.split(r"(\s*)`([^`]+)`(?!`)(\s*)", one_line(raw, most))
    written = [escape(pieces[0], most)]
    for at in range(1, len(pieces), 4):
        before, quoted, after, rest = pieces[at : at + 4]
        written += [before, code(quoted), after, escape(rest, most)]
    return "".join(written)


def block(raw: str, lines: int = 12) -> str:
    """The last lines, in a code block."""
    kept = [line.rstrip()[:240] for line in printable(raw).strip("\n").split("\n")[-lines:]]
    fence = _fence("\n".join(kept), 3)
    return "\n".join([f"{fence}text", *kept, fence])


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, left: bool = False) -> str:
    """The first column is set left, and the others right unless `left`."""
    rule = ["---", *["---" if left else "--:"] * (len(header) - 1)]
    lines = ([cell.replace("|", r"\|") for cell in cells] for cells in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def folded(summary: str, parts: Iterable[str]) -> str:
    """`summary` is HTML, so it must hold no user's text."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _fence(content: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", content))])
