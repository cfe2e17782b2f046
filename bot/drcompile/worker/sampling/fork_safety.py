"""Whether a fork of this process would behave as a new process that had done the same."""

from __future__ import annotations

import contextlib
import os
import random
import stat
from collections.abc import Collection, Iterator

from ..processes import has_children


def shared_with_forks() -> set[str]:
    """Identify what is open, such as files, pipes and sockets, and any shared, writable memory."""
    with open("/proc/self/maps", "rb") as maps:
        found = {repr(line.split()[3:]) for line in maps if b" rw-s " in line}
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if not stat.S_ISCHR(status.st_mode):
                found.add(f"{status.st_dev}:{status.st_ino}")
    return found


def why_unsafe(own: Collection[str]) -> str | None:
    """What forks would share or lose, apart from what the worker itself has open."""
    if len(os.listdir("/proc/self/task")) > 1:
        return "another thread is running"
    if has_children():
        return "a child process is running"
    if shared_with_forks().difference(own):
        return "a file, a pipe, a socket or shared memory is open"
    return None


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Undo the reseeding that `random` does in every fork."""
    state = random.getstate()
    yield
    random.setstate(state)
