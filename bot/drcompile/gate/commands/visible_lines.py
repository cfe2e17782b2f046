"""Finds the lines of a comment that are its author's own text: not quoted, code or hidden."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark").disable(["inline", "text_join"])
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
# These may run over several paragraphs, where Markdown no longer keeps track of them.
_HTML = re.compile(r"<!--|-->|<(/?)(?:blockquote|pre|code)\b[^<>]*>", re.IGNORECASE)
# Markdown treats the lines just below such a tag, like a pasted screenshot's, as more HTML.
_LONE_TAG = re.compile(r"^<(?:img|br|hr|/details)\b[^<>`\n]*> *$", re.IGNORECASE | re.MULTILINE)


def visible_lines(comment: str) -> Iterator[str]:
    """Yield the lines that can hold a command, without their HTML comments."""
    lines = _LONE_TAG.sub("tag", re.sub(r"\r\n?", "\n", comment)).split("\n")
    prose: set[int] = set()
    # The same lines with code blanked out, since a `<!--` in code opens nothing.
    without_code = [""] * len(lines)
    quotes = 0
    for token in _BLOCKS.parse("\n".join(lines)):
        if token.type.startswith("blockquote"):
            quotes += token.nesting
        elif token.map and not quotes and token.type in ("inline", "html_block"):
            first, end = token.map
            block = "\n".join(lines[first:end])
            if token.type == "inline":
                prose.update(range(first, end))
                block = _CODE_SPAN.sub(lambda span: _blank(span[0]), block)
            without_code[first:end] = block.split("\n")
    hidden = _hidden_spans("\n".join(without_code))
    start = 0
    for number, line in enumerate(without_code):
        is_code = line.lstrip()[:1] == "\0"
        if number in prose and not is_code and not any(a <= start < b for a, b in hidden):
            yield _without_comments(lines[number], start, hidden)
        start += len(line) + 1


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", "\0", text)


def _hidden_spans(text: str) -> list[tuple[int, int]]:
    spans, start, depth, in_comment = [], 0, 0, False
    for tag in _HTML.finditer(text):
        was_open = in_comment or depth > 0
        if tag[0] in ("<!--", "-->"):
            in_comment = tag[0] == "<!--"
        elif not in_comment:
            depth = max(0, depth + (-1 if tag[1] else 1))
        if (in_comment or depth > 0) != was_open:
            if was_open:
                spans.append((start, tag.end()))
            start = tag.start()
    return [*spans, (start, len(text))] if in_comment or depth else spans


def _without_comments(line: str, start: int, hidden: list[tuple[int, int]]) -> str:
    for first, end in reversed(hidden):
        if start <= first < start + len(line) and line.startswith("<!--", first - start):
            line = line[: first - start] + line[end - start :]
    return line
