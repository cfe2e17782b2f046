"""Detecting threads and child processes, which add noise to a count or escape it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..patching import replaced
from ..processes import has_children, statuses
from .cold_imports import once_imported


def other_threads() -> list[str]:
    """The names of the threads other than this one."""
    threading = sys.modules.get("threading")
    if threading is None:
        return []
    # tqdm's monitor only sleeps, and comes with any progress bar.
    return [
        thread.name
        for thread in threading.enumerate()
        if thread is not threading.current_thread() and type(thread).__name__ != "TMonitor"
    ]


def _living_children() -> int:
    # Listing the machine's processes takes longer than a small benchmark.
    return sum(int(fields[1]) == os.getpid() for _, fields in statuses()) if has_children() else 0


def _faults_of_ended_children() -> bytes | None:
    """The page faults of finished children, which rise with each child, however short-lived."""
    with contextlib.suppress(OSError, IndexError), open("/proc/self/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[8]
    return None


class BackgroundWork:
    """The threads and the number of child processes that a call had running."""

    def __init__(self) -> None:
        self._faults = _faults_of_ended_children()
        # A pool that set-up started can take work out of the count as well.
        self.children = _living_children()
        self.threads = set(other_threads())
        self._spawning = False

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Record those that the block starts.

        This wraps functions, since an audit hook would run on every `id()` and inflate the count.
        """
        with contextlib.ExitStack() as stack:

            def count_calls(owner: object, name: str) -> None:
                if hasattr(owner, name):
                    stack.enter_context(replaced(owner, name, self._counting(getattr(owner, name))))

            def record_threads(threading: Any) -> None:
                start = self._recording_name(threading.Thread.start)
                stack.enter_context(replaced(threading.Thread, "start", start))

            for name in ("fork", "system", "posix_spawn", "posix_spawnp"):
                count_calls(os, name)
            stack.enter_context(
                once_imported("subprocess", lambda m: count_calls(m.Popen, "__init__"))
            )
            count_calls(sys.modules.get("_posixsubprocess"), "fork_exec")
            stack.enter_context(once_imported("threading", record_threads))
            yield
        # Native code, and a function that was imported by name, bypass the wrappers.
        ended = int(_faults_of_ended_children() != self._faults)
        self.children = max(self.children, ended, _living_children())

    def _recording_name(self, start: Any) -> Any:
        def named(thread: Any) -> None:
            if type(thread).__name__ != "TMonitor":
                self.threads.add(thread.name)
            start(thread)

        return named

    def _counting(self, spawn: Any) -> Any:
        @functools.wraps(spawn)
        def counting(*args: Any, **kwargs: Any) -> Any:
            # One such function may call another, for the same child.
            outer, self._spawning = self._spawning, True
            self.children += not outer
            try:
                return spawn(*args, **kwargs)
            finally:
                self._spawning = outer

        return counting
