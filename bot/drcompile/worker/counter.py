"""Reading the number of instructions that this process has run."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Callable
from typing import Any

from .problem import Unmeasurable

Read = Callable[[], int]

# (type, config) from linux/perf_event.h.
INSTRUCTIONS = (0, 1)

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "ppc64le": 319, "s390x": 331, "riscv64": 241}
_INHERIT, _PINNED, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 2, 1 << 5, 1 << 6
_INHERIT_THREAD = 1 << 35
_FD_CLOEXEC = 8


def open_counter(spec: dict[str, Any]) -> Read | None:
    """Call this after the last fork: a hardware counter stays with the process that opened it."""
    if spec["kind"] == "valgrind":
        # PyDLL keeps the GIL, so a read hands no time to other threads.
        read = ctypes.PyDLL(spec["library"]).drcompile_count
        read.restype = ctypes.c_uint64
        return read
    if spec["kind"] == "hardware":
        descriptor = open_perf_event(*spec.get("event", INSTRUCTIONS))
        return lambda: _read_perf_event(descriptor)
    return None


def open_perf_event(kind: int, config: int) -> int:
    number = _PERF_EVENT_OPEN.get(os.uname().machine)
    if number is None:
        raise Unmeasurable(f"perf_event_open is not known on {os.uname().machine}")
    libc = ctypes.CDLL(None, use_errno=True)
    # Pinned: an event that shared the counter with others would silently count part of the time.
    user_only = _PINNED | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    # Threads count, as they do under Valgrind, where the kernel can do that (5.13 and later).
    for flags in (user_only | _INHERIT | _INHERIT_THREAD, user_only):
        attributes = struct.pack("=IIQQQQQ", kind, 128, config, 0, 0, 0, flags).ljust(128, b"\0")
        rest = map(ctypes.c_long, (0, -1, -1, _FD_CLOEXEC))
        descriptor: int = libc.syscall(
            ctypes.c_long(number), ctypes.create_string_buffer(attributes), *rest
        )
        if descriptor >= 0:
            return descriptor
    raise Unmeasurable(f"perf_event_open failed: {os.strerror(ctypes.get_errno())}")


def _read_perf_event(descriptor: int) -> int:
    data = os.read(descriptor, 8)
    if len(data) != 8:
        raise Unmeasurable("Another program took the hardware counter. Stop it, and try again.")
    return int(struct.unpack("=Q", data)[0])


class Meter:
    """Adds up the instructions in regions, which may nest. With no counter it only sees them."""

    def __init__(self, read: Read | None) -> None:
        self.read = read or (lambda: 0)
        self.total = 0
        self.regions = 0
        self._depth = 0
        self._began = 0

    def start(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self.regions += 1
            self._began = self.read()

    def stop(self) -> None:
        if self._depth == 1:
            self.total += self.read() - self._began
        self._depth -= 1

    def replay(self, call: Callable[[Any], object], argument: object, cost: int) -> None:
        """Hear of a call that was counted outside any region. A profiler runs it again."""

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()
