"""Whether a fork of this process would behave as a new process that had done the same."""

from __future__ import annotations

import contextlib
import os
import random
import stat
from collections.abc import Collection, Iterator

from ..processes import has_children


def shared_descriptors() -> set[int]:
    """The open files and sockets. Forks would share a file's position, and a socket's peer."""
    found = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISREG(mode) or stat.S_ISSOCK(mode):
                found.add(descriptor)
    return found


def why_unsafe(own_descriptors: Collection[int]) -> str | None:
    """What forks would share or lose, apart from the worker's own descriptors."""
    if len(os.listdir("/proc/self/task")) > 1:
        return "another thread is running"
    if has_children():
        return "a child process is running"
    if shared_descriptors().difference(own_descriptors):
        return "a file or a socket is open"
    return None


@contextlib.contextmanager
def keeping_random_state() -> Iterator[None]:
    """Undo the reseeding that `random` does in every fork."""
    state = random.getstate()
    yield
    random.setstate(state)
