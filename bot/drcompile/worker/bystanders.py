"""Threads and child processes: work that scatters a count, or escapes it."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .patching import replaced


def other_threads() -> list[str]:
    # tqdm's monitor only sleeps, and comes with any progress bar.
    return [
        thread.name
        for thread in threading.enumerate()
        if thread is not threading.current_thread() and type(thread).__name__ != "TMonitor"
    ]


def _living_children() -> int:
    found = 0
    me = str(os.getpid()).encode()
    for entry in os.listdir("/proc") if sys.platform == "linux" else ():
        if entry.isdigit():
            with (
                contextlib.suppress(OSError, ValueError),
                open(f"/proc/{entry}/stat", "rb") as file,
            ):
                state, parent = file.read().rpartition(b")")[2].split()[:2]
                found += parent == me and state != b"Z"
    return found


def _faults_of_ended_children() -> bytes | None:
    """It rises with every child that is waited for, however short its life."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[8]
    return None


class Bystanders:
    def __init__(self) -> None:
        self._faults = _faults_of_ended_children()
        # A pool that set-up started can take work out of the count as well.
        self.children = _living_children()
        self.threads = set(other_threads())
        self._spawning = False

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """By wrapping: an audit hook would also run on every `id()`, and inflate the count."""
        posix = sys.modules.get("_posixsubprocess")
        spawners: list[tuple[Any, str]] = [(subprocess.Popen, "__init__"), (posix, "fork_exec")]
        spawners += [(os, name) for name in ("fork", "system", "posix_spawn", "posix_spawnp")]
        spawners = [each for each in spawners if hasattr(*each)]
        start = threading.Thread.start

        def start_named(thread: threading.Thread) -> None:
            if type(thread).__name__ != "TMonitor":
                self.threads.add(thread.name)
            start(thread)

        with contextlib.ExitStack() as stack:
            stack.enter_context(replaced(threading.Thread, "start", start_named))
            for owner, name in spawners:
                stack.enter_context(replaced(owner, name, self._tallied(getattr(owner, name))))
            yield
        # Native code, and a spawner that was imported by name, go round the wrappers.
        ended = int(_faults_of_ended_children() != self._faults)
        self.children = max(self.children, ended, _living_children())

    def _tallied(self, spawn: Any) -> Any:
        @functools.wraps(spawn)
        def tallied(*args: Any, **kwargs: Any) -> Any:
            # One spawner may call another.
            outer, self._spawning = self._spawning, True
            self.children += not outer
            try:
                return spawn(*args, **kwargs)
            finally:
                self._spawning = outer

        return tallied
