"""Turning the worker's source stacks into a `SourceProfile` of the project's statements."""

import ast
import copy
import functools
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from drcompile.measure.environment.side import Side
from drcompile.models.source_profile import (
    MAX_DEPTH,
    MAX_FILE,
    MAX_NAME,
    MAX_STACKS,
    MAX_TEXT,
    SourceProfile,
    Statement,
)
from drcompile.reach.source_diff import parse
from drcompile.text import storable
from drcompile.worker.protocol import SourceRow
from drcompile.worker.source_stacks import Place

# These only pass a call on, so the function after them is the one that the project's line names.
_PASS_THROUGH = ("torch/nn/modules/module.py", "torch/_dynamo/external_utils.py")
_PACKAGE = re.compile(r".*-packages/([^/.]+)|.*/(torch)/|.*/lib/(python)3\.\d+t?/")
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")

logger = logging.getLogger(__name__)


def source_profile(rows: Iterable[SourceRow], side: Side) -> SourceProfile | None:
    """Build the profile. None if the rows are malformed, or name no line of the project."""
    table = _Statements(side)
    amounts: Counter[Any] = Counter()
    try:
        for places, quantity, amount in rows:
            stack, ends_there = table.stack([(file, line, name) for file, line, name in places])
            # A call deep inside a dependency is not one that the project's line makes.
            if quantity != "calls" or ends_there:
                amounts[stack, quantity] += round(amount)
        stacks = [(*key, max(amount, 0)) for key, amount in amounts.most_common(MAX_STACKS)]
        profile = SourceProfile(statements=list(table.indexes), stacks=stacks)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        logger.debug("Cannot read the source stacks of a profile on %s: %r", side.name, error)
        return None
    return profile if profile.statements else None


class _Statements:
    """Numbers the statements of one side."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self.indexes: dict[Statement, int] = {}
        self._index = functools.cache(self._read)
        self._outline = functools.cache(_outline)
        self._owns = functools.cache(side.owns)

    def stack(self, places: Sequence[Place]) -> tuple[tuple[int, ...], bool]:
        """Keep the project's statements, and the function of a dependency that the last one calls.

        Also returns whether the innermost place was kept.
        """
        kept = [index for index, (file, _, _) in enumerate(places) if self._owns(file)]
        if not kept:
            return (), False
        inside = range(kept[-1] + 1, len(places))
        kept += [index for index in inside if not places[index][0].endswith(_PASS_THROUGH)][:1]
        # A comprehension has a frame of its own, within its caller's statement.
        stack = tuple(key for key, _ in itertools.groupby(self._index(*places[i]) for i in kept))
        return stack[-MAX_DEPTH:], kept[-1] == len(places) - 1

    def _read(self, file: str, line: int, name: str) -> int:
        function, node = self._outline(file).get(line, (name, None))
        fields: dict[str, Any] = {}
        if not self._owns(file):
            package = _PACKAGE.match(file)
            fields["dependency"] = package[package.lastindex or 0][:MAX_NAME] if package else ""
        elif node:
            first, last = _lines(node)
            fields = {"first": first, "last": last, "text": storable(_header(node))[:MAX_TEXT]}
        else:
            fields = {"first": line, "last": line, "text": f"line {line}"}
        path = storable(self._side.source_of(file))[-MAX_FILE:]
        statement = Statement(function=storable(function)[:MAX_NAME], file=path, **fields)
        return self.indexes.setdefault(statement, len(self.indexes))


def _outline(file: str) -> dict[int, tuple[str, ast.stmt]]:
    """For each line of a file, the qualified name of its function, and its statement."""
    try:
        waiting: list[tuple[ast.AST, str, str]] = [(parse(Path(file).read_bytes()), "<module>", "")]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[int, tuple[str, ast.stmt]] = {}
    while waiting:
        node, function, prefix = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            function, prefix = prefix + node.name, f"{prefix}{node.name}.<locals>."
        elif isinstance(node, ast.ClassDef):
            prefix += f"{node.name}."
        if isinstance(node, ast.stmt):
            first, last = _lines(node)
            found |= dict.fromkeys(range(first, last + 1), (function, node))
        children = (
            child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)
        )
        waiting += [(child, function, prefix) for child in children]
    return found


def _lines(node: ast.stmt) -> tuple[int, int]:
    """A statement's first and last line, with its decorators and without its body."""
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    if isinstance(node, ast.Match):
        return first, node.subject.end_lineno or first
    body = getattr(node, "body", None)
    return first, max(node.lineno, _lines(body[0])[0] - 1) if body else node.end_lineno or first


def _header(node: ast.stmt) -> str:
    """A statement's code, without its body."""
    bare = copy.copy(node)
    for field in _BODIES:
        if hasattr(bare, field):
            setattr(bare, field, [])
    try:
        return " ".join(ast.unparse(bare).split())
    except RecursionError:
        return "a very long statement"
