"""Running `setup`, and saying why it failed."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from drcompile.measure.signals import uninterrupted
from drcompile.measure.workers.client import end_session
from drcompile.resources import WORKER
from drcompile.worker.processes import statuses

# A build may take hours, so it hangs only by being idle for `timeout`, or busy for this many.
MOST_TIMEOUTS = 30
LOG_LINES = 20
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|KEY|AUTH|CREDENTIAL", re.IGNORECASE)


def run_setup(
    command: str, folder: Path, variables: Mapping[str, str], timeout: float
) -> str | None:
    """The end of its log and what went wrong, or None if it worked."""
    bash = shutil.which("bash")
    shell = [bash, "--noprofile", "--norc", "-eo", "pipefail"] if bash else ["/bin/sh", "-e"]
    log = folder / "setup.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", WORKER, "supervisor", *shell, "-c", command],
            cwd=folder / "tree",
            env=variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            trouble = _wait(process, log, timeout)
        finally:
            # Leaving `process` closes its standard input.
            with uninterrupted(), process:
                end_session(process)
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # All there is without /proc.
        if trouble is None:
            return None
    return "\n".join([*_last_lines(log, variables), trouble])


def _wait(process: subprocess.Popen[bytes], log: Path, timeout: float) -> str | None:
    watchdog = Watchdog(timeout, time.monotonic())
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return _verdict(process.wait(min(2, timeout / 4)))
        if trouble := watchdog.check(time.monotonic(), _signs_of_life(process.pid, log)):
            return trouble


class Watchdog:
    """Decides when a build has hung, from the time and its signs of life."""

    def __init__(self, timeout: float, began: float) -> None:
        self._timeout, self._began, self._active = timeout, began, began
        self._signs: object = None

    def check(self, now: float, signs: object) -> str | None:
        """Why to stop the build, if it is time. `signs` is None where the system does not tell."""
        if signs is None or signs != self._signs:
            self._active, self._signs = now, signs
        if now - self._active > self._timeout:
            return (
                f"`setup` hung: it printed and computed nothing for {self._timeout:g} s. "
                "Check that it waits for no input, or raise `timeout`."
            )
        if now - self._began > MOST_TIMEOUTS * self._timeout:
            return (
                f"`setup` timed out after {MOST_TIMEOUTS * self._timeout:g} s, which is "
                f"{MOST_TIMEOUTS} times `timeout`. Raise that if the build needs longer."
            )
        return None


def _verdict(status: int) -> str | None:
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return "`setup` was killed. It may have run out of memory."
    hint = " Install the command that it names, and put it on PATH." if status == 127 else ""
    return f"`setup` exited with status {status}.{hint}" if status else None


def _signs_of_life(session: int, log: Path) -> tuple[int, int] | None:
    """Output and CPU time so far, or None on a system that does not tell."""
    ticks = [sum(map(int, fields[11:15])) for _, fields in statuses() if int(fields[3]) == session]
    return (log.stat().st_size if log.exists() else 0, sum(ticks)) if ticks else None


def _last_lines(log: Path, variables: Mapping[str, str]) -> list[str]:
    """They end up in a public comment, so passwords are masked."""
    text = ""
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
        text = file.read().decode(errors="replace")
    for name, value in variables.items():
        if _SECRET_NAME.search(name) and len(value) >= 6:
            text = text.replace(value, "***")
    text = re.sub(r"://[^/@\s]+@", "://***@", text)
    return [line[:180] for line in text.splitlines() if line.strip()][-LOG_LINES:]
