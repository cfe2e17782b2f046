"""Results that have not done their work yet, so that a count of the call would miss it."""

from __future__ import annotations

import types

_LAZY = (
    *(types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType),
    *(map, filter, zip, enumerate, type(iter(int, 0))),
)


def lazy_kind(result: object) -> str | None:
    """The name of its type if it is lazy, or of its items' if it holds nothing but lazy ones."""
    items = [result]
    if isinstance(result, (list, tuple, dict)):
        items = list(result.values() if isinstance(result, dict) else result)
    kinds = {type(item) for item in items}
    if kinds and all(kind in _LAZY or kind.__module__ == "itertools" for kind in kinds):
        return type(items[0]).__name__
    return None
