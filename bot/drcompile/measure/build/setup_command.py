"""Running the `setup` command, and explaining why it failed."""

import contextlib
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from drcompile.git.run import hide_url_passwords
from drcompile.measure.signals import uninterrupted
from drcompile.measure.workers.client import end_session
from drcompile.resources import WORKER
from drcompile.worker.processes import statuses

logger = logging.getLogger(__name__)

# A build may take hours. It is stopped once it is idle for `timeout`, or busy for this many times
# `timeout`.
MAX_TIMEOUTS = 30
LOG_LINES = 20
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|KEY|AUTH|CREDENTIAL", re.IGNORECASE)


def run_setup(
    command: str, folder: Path, project: Path, variables: Mapping[str, str], timeout: float
) -> str | None:
    """Run `setup` in `project`. Return None, or the end of its log and what went wrong."""
    bash = shutil.which("bash")
    shell = [bash, "--noprofile", "--norc", "-eo", "pipefail"] if bash else ["/bin/sh", "-e"]
    log = folder / "setup.log"
    logger.debug("Running setup %r, with its log in %s", _hide_secrets(command, variables), log)
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", WORKER, "supervisor", *shell, "-c", command],
            cwd=project,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            problem = _wait(process, log, timeout)
        finally:
            # Leaving `process` closes its standard input.
            with uninterrupted(), process:
                end_session(process)
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # The only way without /proc.
    if logger.isEnabledFor(logging.DEBUG):
        _log_output(log, variables)
    if problem is None:
        return None
    return "\n".join([*_last_lines(log, variables), problem])


def _wait(process: subprocess.Popen[bytes], log: Path, timeout: float) -> str | None:
    watchdog = Watchdog(timeout, time.monotonic())
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = process.wait(min(2, timeout / 4))
            logger.debug("setup exited with status %d", status)
            return _describe_exit(status)
        if problem := watchdog.check(time.monotonic(), _activity(process.pid, log)):
            logger.debug("Stopping setup: %s", problem)
            return problem


class Watchdog:
    """Decides when a build has hung, from the time and the build's activity."""

    def __init__(self, timeout: float, began: float) -> None:
        self._timeout, self._began, self._last_active = timeout, began, began
        self._activity_seen: object = None

    def check(self, now: float, activity: object) -> str | None:
        """Return the reason to stop the build, if any. `activity` is None if it is unknown."""
        if activity is None or activity != self._activity_seen:
            self._last_active, self._activity_seen = now, activity
        if now - self._last_active > self._timeout:
            return (
                f"`setup` hung: it printed and computed nothing for {self._timeout:g} s. "
                "Check that it waits for no input, or raise `timeout`."
            )
        if now - self._began > MAX_TIMEOUTS * self._timeout:
            return (
                f"`setup` timed out after {MAX_TIMEOUTS * self._timeout:g} s, which is "
                f"{MAX_TIMEOUTS} times `timeout`. Raise that if the build needs longer."
            )
        return None


def _describe_exit(status: int) -> str | None:
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return "`setup` was killed. It may have run out of memory."
    hint = " Install the command that it names, and put it on PATH." if status == 127 else ""
    return f"`setup` exited with status {status}.{hint}" if status else None


def _activity(session: int, log: Path) -> tuple[int, int] | None:
    """Return the size of the log and the CPU time so far, or None on a system without /proc."""
    ticks = [sum(map(int, fields[11:15])) for _, fields in statuses() if int(fields[3]) == session]
    return (log.stat().st_size if log.exists() else 0, sum(ticks)) if ticks else None


def _log_output(log: Path, variables: Mapping[str, str]) -> None:
    """Copy all that `setup` printed to the debug log, since a hosted runner keeps no workspace."""
    with contextlib.suppress(OSError):
        for line in _hide_secrets(log.read_text("utf-8", "replace"), variables).splitlines():
            logger.debug("setup on %s: %s", log.parent.name, line)


def _last_lines(log: Path, variables: Mapping[str, str]) -> list[str]:
    """Read the end of the log. It goes into a public comment, so secrets are hidden."""
    text = ""
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**16))
        text = file.read().decode(errors="replace")
    lines = _hide_secrets(text, variables).splitlines()
    return [line[:180] for line in lines if line.strip()][-LOG_LINES:]


def _hide_secrets(text: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        if _SECRET_NAME.search(name) and len(value) >= 6:
            text = text.replace(value, "***")
    return hide_url_passwords(text)
