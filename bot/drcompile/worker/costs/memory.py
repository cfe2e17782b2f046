"""The memory that a call takes at its peak, and what stays allocated afterwards."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .line_sampler import Change, by_stack, sampling
from .readings import Readings, Stack, line_parts, never_compile

# Enough to get from a library's allocation back to the project's line. More are much slower.
_FRAMES = 6
_RESET_PEAK = "5"


def freeze_heap() -> None:
    """Set aside the objects that exist now, so that finding what a call keeps is quick."""
    gc.freeze()


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    never_compile(_kernel_figure)
    with _tracing_allocations(enabled=readings.explains("objects_kept")) as allocated:
        blocks = _live_blocks()
        with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write(_RESET_PEAK)
        resident, earlier_peak = resident_bytes(), _kernel_figure(b"VmHWM:")
        with sampling(
            resident_bytes, enabled=readings.explains("memory_peak", "memory_kept")
        ) as rises:
            yield
        peak = _kernel_figure(b"VmHWM:") - earlier_peak
        blocks = _live_blocks() - blocks
        kept = resident_bytes() - resident
    if resident:
        readings.add("memory_peak", peak, line_parts(by_stack(rises)))
        readings.add("memory_kept", kept, line_parts(by_stack(never_undone(rises))))
    readings.add("objects_kept", blocks, line_parts(allocated))


def never_undone(changes: Iterable[Change]) -> list[Change]:
    """Match each fall in memory with the rise that it most likely undoes, and return the rest.

    Native code allocates most large buffers, and does not say which one it frees.
    """
    rises: list[Change] = []
    for stack, amount in changes:
        if amount > 0:
            grows = rises and rises[-1][0] == stack
            rises.append((stack, amount + (rises.pop()[1] if grows else 0)))
            continue
        alike = [n for n, (_, size) in enumerate(rises) if abs(size + amount) < size / 10]
        if alike:
            del rises[alike[-1]]
            continue
        while rises and amount < 0:
            stack, size = rises.pop()
            if (amount := amount + size) > 0:
                rises.append((stack, amount))
    return rises


def _live_blocks() -> int:
    # The type cache keeps the names that were last looked up, which depends on their addresses.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    return sys.getallocatedblocks()


def resident_bytes() -> float:
    return _kernel_figure(b"VmRSS:")


def _kernel_figure(label: bytes) -> float:
    """One of Linux's figures for this process's memory, in bytes. 0 on other systems."""
    try:
        with open("/proc/self/status", "rb") as file:
            return 1024 * int(file.read().partition(label)[2].split()[0])
    except (OSError, IndexError):
        return 0


GAUGES = resident_bytes, _kernel_figure


@contextlib.contextmanager
def _tracing_allocations(*, enabled: bool) -> Iterator[dict[Stack, float]]:
    """Yield a table that, after the block, has the number of live blocks that each stack made."""
    blocks: dict[Stack, float] = {}
    if not enabled:
        yield blocks
        return
    import tracemalloc

    tracemalloc.start(_FRAMES)
    yield blocks
    snapshot: Any = tracemalloc.take_snapshot()
    tracemalloc.stop()
    for each in snapshot.statistics("traceback"):
        blocks[tuple((frame.filename, frame.lineno) for frame in each.traceback)] = each.count
