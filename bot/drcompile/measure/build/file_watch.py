"""Finding out which files any process uses, with the kernel's inotify."""

import contextlib
import ctypes
import os
import struct
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

Name = TypeVar("Name")

# From linux/inotify.h. One event for each file, so the kernel's queue cannot fill with repeats.
_ALL_EVENTS, _ONE_SHOT = 0xFFF, 0x80000000
_QUEUE_OVERFLOW = -1
_EVENT = struct.Struct("iIII")


@contextlib.contextmanager
def watching(files: Iterable[tuple[Name, Path]]) -> Iterator[set[Name]]:
    """Yield a set that, after the block, names each file that was opened, moved or linked to.

    A file that exists and cannot be watched counts as used. Watching adds nothing to any count.
    """
    present = [(name, file) for name, file in files if file.exists()]
    libc = ctypes.CDLL(None) if present and sys.platform == "linux" else None
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if libc else -1
    if libc is None or descriptor < 0:
        yield {name for name, _ in present}
        return
    with open(descriptor, "rb", buffering=0) as events:
        names: dict[int, set[Name]] = defaultdict(set)
        mask = ctypes.c_uint32(_ALL_EVENTS | _ONE_SHOT)
        for name, file in present:
            names[libc.inotify_add_watch(descriptor, os.fsencode(file), mask)].add(name)
        used = names.pop(-1, set())
        yield used
        while data := events.read(2**16):
            offset = 0
            while offset < len(data):
                watch, _, _, length = _EVENT.unpack_from(data, offset)
                used.update(*(names.values() if watch == _QUEUE_OVERFLOW else [names[watch]]))
                offset += _EVENT.size + length
