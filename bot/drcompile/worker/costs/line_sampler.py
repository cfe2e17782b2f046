"""Charging the rise of a gauge, such as resident memory, to the lines that were running."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterator
from types import FrameType

from .readings import Stack, never_compile, stack_of

_SECONDS = 0.002
_samplers: list[Callable[[FrameType | None], None]] = []


@contextlib.contextmanager
def sampling(gauge: Callable[[], float], *, enabled: bool) -> Iterator[dict[Stack, float]]:
    """Yield the rises by stack, which fill in as the block runs."""
    rises: dict[Stack, float] = {}
    if not enabled:
        yield rises
        return
    last = gauge()

    def sample(frame: FrameType | None) -> None:
        nonlocal last
        before, last = last, gauge()
        if last > before:
            stack = stack_of(frame)
            rises[stack] = rises.get(stack, 0) + last - before

    never_compile(_tick, sample, stack_of, gauge)
    _samplers.append(sample)
    signal.signal(signal.SIGALRM, _tick)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        yield rises
    finally:
        # The samplers share one timer, and all of them end with the call.
        _samplers.clear()
        signal.setitimer(signal.ITIMER_REAL, 0)


def _tick(_: int, frame: FrameType | None) -> None:
    for sample in _samplers:
        sample(frame)
    # A repeating timer could interrupt this handler without end on a slow machine.
    if _samplers:
        signal.setitimer(signal.ITIMER_REAL, _SECONDS)
