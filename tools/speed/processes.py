"""A process and all below it, as one thing to stop, resume and weigh."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path


def can_list() -> bool:
    return os.path.exists("/proc/thread-self/children")


def family(pid: int) -> list[int]:
    """List a process and its descendants, parents first. No single signal reaches them all."""
    children = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            children += _read(pid, f"task/{thread}/children").split()
    return [pid, *(below for child in children for below in family(int(child)))]


def stop(pid: int) -> None:
    """Stop a process and its descendants, repeating in case one was in the middle of a fork."""
    while True:
        members = family(pid)
        _send(members, signal.SIGSTOP)
        time.sleep(0.002)
        if not any(map(_is_awake, members)) and family(pid) == members:
            return


def resume(pid: int) -> None:
    _send(family(pid)[::-1], signal.SIGCONT)


def kill(pid: int) -> None:
    stop(pid)
    _send(family(pid), signal.SIGKILL)


def memory(pid: int) -> int:
    """Return the bytes that a process and its descendants use, counting shared pages once."""
    own, mapped = 0, 0
    for member in family(pid):
        found = re.findall(r"^(\w+): +(\d+) kB", _read(member, "smaps_rollup"), re.MULTILINE)
        if sizes := {name: 1024 * int(size) for name, size in found}:
            own += sizes["Pss_Anon"] + sizes["Pss_Shmem"]
            mapped = max(mapped, sizes["Rss"] - sizes["Anonymous"])
    return own + mapped


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _is_awake(pid: int) -> bool:
    """Whether a process can run. The parent of a stopped `vfork` waits in state D, and cannot."""
    return _read(pid, "stat").rpartition(") ")[2].startswith(("R", "S"))


def _read(pid: int, name: str) -> str:
    try:
        return Path("/proc", str(pid), name).read_text(errors="replace")
    except OSError:  # It has just ended.
        return ""
