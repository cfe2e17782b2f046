"""The driver's end of a connection to a worker, and the errors that come through it."""

import contextlib
import json
import logging
import os
import selectors
import signal
import socket
import time
from typing import TypeVar, cast

from drcompile.errors import UserError
from drcompile.resources import WORKER
from drcompile.worker.protocol import Answer, Exited, Failure, Request

# Importing a CUDA build of torch under Valgrind takes about a minute.
IMPORT_SECONDS = 300
MAX_MESSAGE = 64 * 2**20
_TAIL_BYTES = 4000

Expected = TypeVar("Expected", bound=Answer)

logger = logging.getLogger(__name__)


class WorkerError(Exception):
    """The project's code crashed or hung. The message holds the end of its output."""


class RefusedError(WorkerError):
    """The benchmark cannot be counted. Its code may be correct, so it is not reported as broken."""


class TryAgainError(Exception):
    """The worker's private folders may have lacked a file that it needs. Start a new worker."""


def _as_exception(failure: Failure) -> Exception:
    kinds = {"code": WorkerError, "uncountable": RefusedError, "environment": UserError}
    # A lone surrogate, as from a file name that is not UTF-8, cannot be written as JSON.
    return kinds[failure["cause"]](failure["error"].encode(errors="backslashreplace").decode())


class Channel:
    """A socket to a worker, and a pipe for what it prints, of which only the end is kept."""

    def __init__(self, label: str, *, emulated: bool) -> None:
        """`label` names the worker in the debug log. `emulated` is true under Valgrind."""
        self.label = label
        self.socket, worker_socket = socket.socketpair()
        self._output, worker_output = os.pipe()
        self.worker_ends = [worker_socket.detach(), worker_output]
        """The worker's socket and standard output. Close them once it has them."""
        os.set_blocking(self._output, False)
        self._emulated, self._received, self._tail = emulated, bytearray(), b""
        self._selector = selectors.DefaultSelector()
        self._selector.register(self.socket, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)

    def close_worker_ends(self) -> None:
        while self.worker_ends:
            os.close(self.worker_ends.pop())

    def send(self, request: Request) -> None:
        with contextlib.suppress(OSError):  # The next receive reports why the worker has gone.
            self.socket.sendall(json.dumps(request).encode() + b"\n")

    def receive(self, expected: type[Expected], seconds: float, doing: str) -> Expected:
        """Wait for an answer. Raises if the worker fails, exits or times out instead.

        `doing` completes the error message, as in "while warming up".
        """
        message = self._next_message(seconds, doing)
        if "error" in message:
            self._read_output()
            raise _as_exception(cast(Failure, message))
        if "exit" in message and expected is not Exited:
            raise self.ended(cast(Exited, message)["exit"], doing)
        return cast(Expected, message)

    def _next_message(self, seconds: float, doing: str) -> Answer:
        deadline = time.monotonic() + seconds
        while (end := self._received.find(b"\n")) < 0:
            if (left := deadline - time.monotonic()) <= 0:
                raise self.failure(f"Timed out after {seconds:g} s while {doing}.")
            for key, _ in self._selector.select(left):
                if key.fd == self._output:
                    self._read_output()
                elif not self._read_socket():
                    raise self.failure(f"The process died while {doing}.")
        message: Answer = json.loads(self._received[:end])
        del self._received[: end + 1]
        return message

    def ended(self, status: int, doing: str) -> WorkerError:
        """The error for a process that ended with this status."""
        if status >= 0:
            return self.failure(f"The process exited with status {status} while {doing}.")
        if status == -signal.SIGILL and self._emulated:
            return RefusedError(
                f"It stopped with SIGILL while {doing}: Valgrind lacks an instruction that it "
                "uses, such as those of AVX-512 or SVE. Build that code without -march=native, or "
                "use a machine with a hardware counter."
            )
        name = next((number.name for number in signal.Signals if number == -status), -status)
        hint = " It may have run out of memory." if name == "SIGKILL" else ""
        return self.failure(f"The process was killed by {name} while {doing}.{hint}")

    def failure(self, message: str) -> WorkerError:
        """An error with this message, after the last lines that the worker printed."""
        self._read_output()
        lines = [line for line in self._tail.decode(errors="replace").splitlines() if line.strip()]
        # Python's fault handler goes on to list the worker's own frames and every extension.
        worker_folder = f"{os.path.dirname(WORKER)}/"
        lines = [
            line for line in lines if worker_folder not in line and "Extension modules" not in line
        ]
        return WorkerError("\n".join([*lines[-8:], message]))

    def _read_socket(self) -> bool:
        data = b""
        with contextlib.suppress(OSError):
            data = self.socket.recv(2**20)
        self._received += data
        return bool(data) and len(self._received) <= MAX_MESSAGE

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError, KeyError):
            data = os.read(self._output, 2**20)
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
            if data:
                logger.debug("%s printed: %s", self.label, data.decode(errors="replace").rstrip())
            else:
                self._selector.unregister(self._output)

    def close(self) -> None:
        self.close_worker_ends()
        if self.socket.fileno() >= 0:
            self._selector.close()
            self.socket.close()
            os.close(self._output)
