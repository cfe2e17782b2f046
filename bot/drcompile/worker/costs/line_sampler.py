"""Charging the changes of a gauge, such as resident memory, to the lines that were running."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from .readings import Stack, never_compile, stack_of

Change = tuple[Stack, float]

_SECONDS = 0.002
_samplers: list[Callable[[FrameType | None], None]] = []


@contextlib.contextmanager
def sampling(gauge: Callable[[], float], *, enabled: bool) -> Iterator[list[Change]]:
    """Yield the gauge's changes, which fill in as the block runs."""
    changes: list[Change] = []
    if not enabled:
        yield changes
        return
    last = gauge()

    def sample(frame: FrameType | None) -> None:
        nonlocal last
        before, last = last, gauge()
        if last != before:
            changes.append((stack_of(frame) if last > before else (), last - before))

    never_compile(_tick, sample, stack_of, gauge)
    _samplers.append(sample)
    signal.signal(signal.SIGALRM, _tick)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    try:
        yield changes
    finally:
        # The samplers share one timer, and all of them end with the call.
        _samplers.clear()
        signal.setitimer(signal.ITIMER_REAL, 0)
        sample(None)


def by_stack(changes: Iterable[Change]) -> dict[Stack, float]:
    """Add up the rises of each stack."""
    rises: dict[Stack, float] = {}
    for stack, amount in changes:
        if amount > 0:
            rises[stack] = rises.get(stack, 0) + amount
    return rises


def _tick(_: int, frame: FrameType | None) -> None:
    for sample in _samplers:
        sample(frame)
    # A repeating timer could interrupt this handler without end on a slow machine.
    if _samplers:
        signal.setitimer(signal.ITIMER_REAL, _SECONDS)
