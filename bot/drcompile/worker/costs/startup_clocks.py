"""What starting costs beside instructions: child processes, waiting and memory."""

from __future__ import annotations

import time

from . import memory, outside_time
from .readings import never_compile

# Reading them at each of thousands of imports would be slow. What matters takes longer than this.
_SECONDS = 0.01


class StartupClocks:
    """Charges the rise of each gauge to the stage or import that was running."""

    def __init__(self) -> None:
        self.amounts: dict[str, dict[str, float]] = {
            name: {} for name in ("startup_child_cpu", "startup_waiting", "startup_memory")
        }
        self._last, self._read_at = _read(), time.monotonic()

    def restart(self) -> None:
        """Leave out what has happened since the last reading, such as a fork."""
        never_compile(self.charge, _read, *outside_time.GAUGES, *memory.GAUGES)
        self._last, self._read_at = _read(), time.monotonic()

    def charge(self, part: str, *, now: bool = False) -> None:
        """Read the gauges if it is time to, or `now`."""
        if not now and time.monotonic() < self._read_at + _SECONDS:
            return
        before, self._last, self._read_at = self._last, _read(), time.monotonic()
        child_cpu, idle, sleeps, resident = map(float.__sub__, self._last, before)
        waiting = max(idle - outside_time.MAY_QUEUE * child_cpu, 0) if sleeps else 0
        for amounts, rise in zip(
            self.amounts.values(), (child_cpu, waiting, resident), strict=True
        ):
            if rise:
                amounts[part] = amounts.get(part, 0) + rise


def _read() -> tuple[float, ...]:
    return (
        outside_time.ended_cpu(),
        outside_time.idle_seconds(),
        float(outside_time.sleeps()),
        float(memory.resident_bytes()),
    )
