"""Undoing what a run of a test does to its parameters, which the next run gets as well."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterable, Iterator
from typing import Any

_CONTAINERS = {list, tuple, dict, set, bytearray}


@contextlib.contextmanager
def restored(parameters: Iterable[object]) -> Iterator[None]:
    """Give the built-in containers among these, and inside them, their contents back afterwards.

    Otherwise the warm-up of a test that sorts a list would leave a sorted one to be counted.
    """
    saved: dict[int, tuple[Any, list[Any]]] = {}
    pending = list(parameters)
    for value in pending:
        if type(value) in _CONTAINERS and id(value) not in saved:
            saved[id(value)] = value, (contents := _contents(value))
            if not _CONTAINERS.isdisjoint(map(type, contents)):
                pending += contents
    yield
    for container, before in saved.values():
        now = _contents(container)
        if len(now) != len(before) or not all(map(operator.is_, now, before)):
            _refill(container, before)


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)


def _refill(container: Any, contents: list[Any]) -> None:
    container.clear()
    if type(container) is dict:
        container.update(zip(contents, contents[len(contents) // 2 :], strict=False))
    elif type(container) is set:
        container.update(contents)
    else:
        container.extend(contents)
