"""Detecting lazy results, whose work has not run yet and so would be missing from the count."""

from __future__ import annotations

import types
from typing import Any

_LAZY = (
    *(types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType),
    *(map, filter, zip, enumerate, type(iter(int, 0))),
)


def lazy_kind(result: object) -> str | None:
    """The name of the lazy type that the result is or directly contains, or None."""
    items = _items(result)
    kinds = {type(item) for item in items}
    if kinds and all(kind in _LAZY or kind.__module__ == "itertools" for kind in kinds):
        return type(items[0]).__name__
    # Beside other results, an iterator may be one that the call has used up.
    for item in items if kinds & {map, filter} else ():
        if type(item) in (map, filter) and next(item, items) is not items:
            return type(item).__name__
    return None


def _items(result: Any) -> list[Any]:
    """A container's items, read with the built-in methods, which a subclass may override."""
    if issubclass(type(result), dict):
        return list(dict.values(result))
    for container in (list, tuple):
        if issubclass(type(result), container):
            return list(container.__iter__(result))
    return [result]
