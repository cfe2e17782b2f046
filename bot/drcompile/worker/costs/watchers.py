"""Watching one call for every cost that a probe can see."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import cache_misses, collector, kernels, memory, outside_time
from .readings import Readings

# The first is innermost when the call ends, so it does not see what the others do afterwards.
_WATCHERS = (collector.watch, outside_time.watch, memory.watch, kernels.watch, cache_misses.watch)


@contextlib.contextmanager
def watching_costs(readings: Readings) -> Iterator[None]:
    """Fill in `readings` for the block."""
    with contextlib.ExitStack() as stack:
        for watch in reversed(_WATCHERS):
            stack.enter_context(watch(readings))
        yield
