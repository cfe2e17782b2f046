"""Saying which functions are at fault, in Markdown."""

from collections.abc import Sequence

from drcompile.formats.report import Row
from drcompile.render.context import Context
from drcompile.render.markdown import code


def cause_paragraphs(rows: Sequence[Row], head: str | None, context: Context) -> list[str]:
    return [
        f"{code(row.name)}: {code(cause.function)}, {context.place(head, cause.file, cause.line)}."
        for row in rows
        for cause in row.causes[:3]
    ]
