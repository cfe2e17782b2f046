"""Run a command, and kill it if standard input closes, as it does when the driver is killed."""

from __future__ import annotations

import os
import subprocess
import threading

from ..processes import adopt_orphans, kill_descendants


def main(*command: str) -> None:
    """Run the command, and exit with its status."""
    adopt_orphans()
    # Keep the object: freeing it would collect the exit status before `os.wait` can.
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    ending = threading.Lock()

    def end_with_the_driver() -> None:
        os.read(0, 1)
        with ending:
            kill_descendants(os.getpid())

    threading.Thread(target=end_with_the_driver, daemon=True).start()
    while (ended := os.wait())[0] != child.pid:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    with ending:
        os._exit(status if status >= 0 else 128 - status)
