"""Finding code that depends on more than the functions that it calls and the names that it uses."""

import ast
import re
from collections.abc import Iterator
from typing import Literal, get_args

from drcompile.reach.set_order import depends_on_order, set_names
from drcompile.reach.source_diff import Span, outer_functions, parse, span_of

Introspection = Literal["names", "docstrings", "annotations", "processor", "hashes"]
"""What such code depends on. "names" means that it lists names or computes them."""

TOP_LEVEL: Span = (0, 0)
_LOOKUPS = {"getattr", "hasattr"}
_PATTERNS: dict[Introspection, re.Pattern[str]] = {
    "names": re.compile(
        "dir|vars|globals|locals|eval|exec|getattr|hasattr|__dict__|__dir__|__globals__|f_globals"
        "|__getattribute__|getmembers.*|getattr_static|attrgetter|methodcaller|__all__"
    ),
    "docstrings": re.compile("__doc__|getdoc"),
    "annotations": re.compile("__annotations__|get_annotations|get_type_hints"),
    "hashes": re.compile("hash|PYTHONHASHSEED"),
    "processor": re.compile(
        r"(?i).*(avx|(?<![a-z])(amx|sve|cpuid)(?![a-z])|cpu_?(features|capabilit|info)).*"
        "|get_capabilities"
    ),
}
# As attributes these are ordinary methods, such as `model.eval()`.
_ONLY_AS_BUILTINS = {"dir", "vars", "globals", "locals", "eval", "exec", "hash"}


def introspection_in(source: bytes) -> dict[Introspection, set[Span]]:
    """For each kind, give the functions that do it, and `TOP_LEVEL` if other code does."""
    try:
        tree = parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return {kind: {TOP_LEVEL} for kind in get_args(Introspection)}
    found: dict[Introspection, set[Span]] = {kind: set() for kind in _PATTERNS}
    sets = set_names(tree)
    parts: list[tuple[Span, list[ast.stmt]]] = [(TOP_LEVEL, tree.body)]
    for _, function in list(outer_functions(tree)):
        if function.name != "__hash__":  # It passes hashes on, and decides nothing by them.
            parts.append((span_of(function), function.body))
        function.body = []
    for span, statements in parts:
        names = {name for statement in statements for name in _identifiers(statement)}
        if span != TOP_LEVEL:
            names.discard("locals")
        for kind, pattern in _PATTERNS.items():
            if any(map(pattern.fullmatch, names)):
                found[kind].add(span)
        if any(depends_on_order(statement, sets) for statement in statements):
            found["hashes"].add(span)
    return found


def _is_metaclass(base: ast.expr) -> bool:
    return bool(re.fullmatch(r"type(\(.*\))?|.*Meta(class)?", ast.unparse(base)))


def _identifiers(statement: ast.stmt) -> Iterator[str]:
    """Yield the names in a statement, except a `getattr` or `hasattr` that spells its name out."""
    spelt_out = set()
    for node in ast.walk(statement):
        match node:
            case ast.Call(func=ast.Name(id=name), args=[_, ast.Constant(value=str(text)), *_]):
                if name in _LOOKUPS:
                    spelt_out.add(node.func)
                    yield text
            case ast.ClassDef(bases=bases) if any(map(_is_metaclass, bases)):
                yield "__dict__"  # A metaclass is handed the names of each class.
            case ast.Name(id=name, ctx=ast.Load()) if node not in spelt_out:
                yield name
            case ast.Attribute(attr=name) | ast.alias(name=name) if name not in _ONLY_AS_BUILTINS:
                yield name
