"""Randomizing the memory layout, so that its effect on the count is noise and not bias.

A harmless edit moves addresses, and with them collisions in CPython's type attribute cache and
in sets keyed by address. Repeats with one layout would all share that shift, and confirm it.
"""

from __future__ import annotations

import ctypes
import random
import sys


def install_allocator(library: str, seed: int) -> None:
    """Allocate Python's objects with measure/counter/native/allocator.c, which needs a GIL."""
    if "t" not in sys.abiflags:
        ctypes.PyDLL(library).drcompile_install_allocator(ctypes.c_uint64(seed))


def randomize_layout(seed: int) -> object:
    """Randomize the addresses of new objects, and the version tags of all types.

    Keep the returned padding alive while counting. Call this once per process and never before a
    fork: from Python 3.13 a type gets only 1,000 version tags.
    """
    rng = random.Random(seed)
    # A call of `randrange` or `shuffle` for each object would take longer than a small benchmark.
    padding = list(map(bytes, rng.choices(range(1, 480), k=rng.randrange(2_000, 12_000))))
    # Holes spread the next allocations out, rather than shift them all by the same amount.
    for index in rng.choices(range(len(padding)), k=rng.randrange(len(padding) * 2 // 3)):
        padding[index] = b""

    types = sorted(_all_types(), key=lambda _: rng.random())
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(object))
    for cls in types:
        try:
            # A lookup hands out the next version tag. This form runs no metaclass's __getattr__.
            type.__getattribute__(cls, "__init__")
        except Exception:
            continue
    return padding


def _all_types() -> list[type]:
    types: dict[int, type] = {}
    waiting: list[type] = [object]
    while waiting:
        cls = waiting.pop()
        if id(cls) not in types:
            types[id(cls)] = cls
            waiting += type.__subclasses__(cls)
    return list(types.values())
