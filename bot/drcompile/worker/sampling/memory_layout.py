"""Redrawing the memory layout, so that its effect on the count is noise and not bias.

A harmless edit moves addresses, and with them collisions in CPython's type attribute cache and
in sets keyed by address. Plain repeats would all share that shift, and confirm it.
"""

from __future__ import annotations

import contextlib
import ctypes
import random
import sys


def install_allocator(library: str, seed: int) -> None:
    """Have measure/counter/native/allocator.c serve Python's objects. It needs a GIL."""
    if "t" not in sys.abiflags:
        ctypes.PyDLL(library).drcompile_install_allocator(ctypes.c_uint64(seed))


def randomize_layout(seed: int) -> object:
    """Keep the result alive while counting.

    Call it once per process and never before a fork: from Python 3.13 a type gets only 1,000
    version tags.
    """
    draw = random.Random(seed)
    ballast = [bytes(draw.randrange(1, 480)) for _ in range(draw.randrange(2_000, 12_000))]
    # Holes scatter the next allocations, rather than shift them all alike.
    draw.shuffle(ballast)
    del ballast[: draw.randrange(len(ballast) // 2)]

    types = _all_types()
    draw.shuffle(types)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(object))
    for each in types:
        # A lookup hands out the next version tag. This form runs no metaclass's __getattr__.
        with contextlib.suppress(Exception):
            type.__getattribute__(each, "__init__")
    return ballast


def _all_types() -> list[type]:
    found: dict[int, type] = {}
    waiting: list[type] = [object]
    while waiting:
        each = waiting.pop()
        if id(each) not in found:
            found[id(each)] = each
            waiting += type.__subclasses__(each)
    return list(found.values())
