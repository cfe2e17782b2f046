"""The work of the garbage collector, which is off while instructions are counted.

Automatic passes over the older generations are left out. They follow from the passes over the
youngest, and one more or fewer would be a large step that any harmless edit could cause.
"""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator

from .readings import Readings, Stack, line_parts, never_compile, stack_of

_OLDEST = 2


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    objects: dict[Stack, float] = {}
    runs: dict[Stack, float] = {}
    explain = readings.explains("gc_objects", "gc_runs")

    def on_collection(phase: str, details: dict[str, int]) -> None:
        if phase != "start":
            return
        automatic = gc.isenabled() and gc.get_count()[0] > gc.get_threshold()[0] > 0
        if details["generation"] == _OLDEST and not automatic:
            examined = len(gc.get_objects()) + gc.get_freeze_count()
        else:
            examined = len(gc.get_objects(0))
        stack = stack_of(sys._getframe(1)) if explain else ()
        objects[stack] = objects.get(stack, 0) + examined
        runs[stack] = runs.get(stack, 0) + 1

    never_compile(on_collection, stack_of)
    gc.callbacks.append(on_collection)
    gc.enable()
    try:
        yield
    finally:
        gc.disable()
        with contextlib.suppress(ValueError):
            gc.callbacks.remove(on_collection)
    readings.add("gc_objects", sum(objects.values()), line_parts(objects))
    readings.add("gc_runs", sum(runs.values()), line_parts(runs))
