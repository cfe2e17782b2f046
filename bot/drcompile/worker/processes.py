"""Killing all that a process has started, even outside its session. The driver uses this too."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping

_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 10


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent exits, so that daemons can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def has_children() -> bool:
    """Whether a child process is running, or has not been waited for. Only Linux is asked."""
    if sys.platform != "linux":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def statuses() -> Iterator[tuple[int, list[bytes]]]:
    """Yield each living process's ID and the fields of its `stat`: state, parent, group, ..."""
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        if name.isdigit():
            with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                if fields and fields[0] != b"Z":
                    yield int(name), fields


def descendants(ancestor: int, processes: Mapping[int, list[bytes]]) -> list[int]:
    """The processes below `ancestor`, among those that `statuses` gave."""
    children: dict[int, list[int]] = {}
    for pid, fields in processes.items():
        children.setdefault(int(fields[1]), []).append(pid)
    pids = children.pop(ancestor, [])
    for pid in pids:
        pids += children.pop(pid, [])
    return pids


def kill_descendants(ancestor: int) -> None:
    """Kill every process below `ancestor`, but not `ancestor` itself."""
    _kill_until_none(lambda: descendants(ancestor, dict(statuses())))


def kill_session(session: int) -> None:
    """Kill every process in a session."""
    _kill_until_none(lambda: [pid for pid, fields in statuses() if int(fields[3]) == session])


def _kill_until_none(find: Callable[[], list[int]]) -> None:
    """Kill and search again until none is left, since a process may fork as it is killed."""
    deadline = time.monotonic() + _KILL_SECONDS
    while (living := find()) and time.monotonic() < deadline:
        for pid in living:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
