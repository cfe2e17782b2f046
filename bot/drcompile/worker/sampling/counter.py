"""Reading the number of instructions that this process has run."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import UnsupportedEnvironment

if TYPE_CHECKING:
    from ..protocol import CounterSpec

Read = Callable[[], int]

# (type, config) from linux/perf_event.h.
INSTRUCTIONS = (0, 1)

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "ppc64le": 319, "s390x": 331, "riscv64": 241}
_INHERIT, _PINNED, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1 << 1, 1 << 2, 1 << 5, 1 << 6
_INHERIT_THREAD = 1 << 35
_FD_CLOEXEC = 8
_WITH_TIMES = 1 | 2  # Enabled, and running.
_PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def open_counter(spec: CounterSpec) -> Read | None:
    """Return a function that reads the counter, or None if there is no counter.

    Call this after the last fork: a hardware counter stays with the process that opened it.
    """
    if spec["kind"] == "valgrind":
        # PyDLL keeps the GIL, so a read hands no time to other threads.
        read = ctypes.PyDLL(spec["library"]).drcompile_count
        read.restype = ctypes.c_uint64
        return read
    if spec["kind"] == "hardware":
        descriptor = _perf_event_of(os.getpid(), *spec.get("event", INSTRUCTIONS))
        return lambda: _read_perf_event(descriptor)
    return None


@functools.cache
def _perf_event_of(pid: int, *event: int) -> int:
    """One descriptor for each process, since a processor has few counters."""
    return open_perf_event(*event)


def open_perf_event(kind: int, config: int, cpu: int = -1) -> int:
    """Open a Linux performance counter for this process, and return its file descriptor."""
    number = _PERF_EVENT_OPEN.get(os.uname().machine)
    if number is None:
        raise UnsupportedEnvironment(f"perf_event_open is not known on {os.uname().machine}")
    libc = ctypes.CDLL(None, use_errno=True)
    # Pinned: an event that shared the counter with others would silently count part of the time.
    user_only = _PINNED | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    # Threads count, as they do under Valgrind, where the kernel can do that (5.13 and later).
    for flags in (user_only | _INHERIT | _INHERIT_THREAD, user_only):
        attributes = struct.pack("=IIQQQQQ", kind, 128, config, 0, 0, _WITH_TIMES, flags)
        rest = map(ctypes.c_long, (0, cpu, -1, _FD_CLOEXEC))
        descriptor: int = libc.syscall(
            ctypes.c_long(number), ctypes.create_string_buffer(attributes, 128), *rest
        )
        if descriptor >= 0:
            return descriptor
    raise UnsupportedEnvironment(why_refused(ctypes.get_errno(), _paranoia()))


def why_refused(code: int, paranoia: int) -> str:
    """Explain an error code from `perf_event_open`, given kernel.perf_event_paranoid."""
    message = f"perf_event_open failed: {os.strerror(code)}"
    if code in (errno.EACCES, errno.EPERM) and paranoia > 2:
        return (
            f"{message}, since kernel.perf_event_paranoid is {paranoia}. "
            "To allow it, run `sudo sysctl kernel.perf_event_paranoid=2`"
        )
    return message


def _paranoia() -> int:
    try:
        with open(_PARANOID) as file:
            return int(file.read())
    except (OSError, ValueError):
        return 0


def _read_perf_event(descriptor: int) -> int:
    data = os.read(descriptor, 24)
    if len(data) != 24:
        raise UnsupportedEnvironment(
            "Another program took the hardware counter. Stop it, and try again."
        )
    count, enabled, running = struct.unpack("=QQQ", data)
    if running != enabled:
        raise UnsupportedEnvironment(
            "The hardware counter ran only part of the time, as it does on a processor with two "
            "kinds of core. Set DRCOMPILE_COUNTER=valgrind."
        )
    return int(count)


class Meter:
    """Adds up the instructions in regions, which may nest. With no counter, the total stays 0."""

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
        """Called with a call that was counted outside any region, so a profiler can rerun it."""

    def __enter__(self) -> None:
        self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()
