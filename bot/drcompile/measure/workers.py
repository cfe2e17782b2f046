"""Driving the fork tree in worker/tree.py, and ending all of it."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from drcompile.errors import UserError
from drcompile.measure.counters import WORKER, Counter
from drcompile.measure.interrupts import uninterrupted
from drcompile.measure.side import Side

# Importing a CUDA build of torch under Valgrind takes about a minute.
IMPORT_SECONDS = 300
MAX_MESSAGE = 64 * 2**20

_serial = itertools.count()


class WorkerError(Exception):
    """The project's code crashed or hung. The message is its last words."""


def scratch_path(side: Side) -> Path:
    """A new name of fixed length."""
    return side.folder / "tmp" / f"{next(_serial):08}"


class _Line:
    """A socket to a worker, and the file that the worker prints to."""

    def __init__(self, connection: socket.socket, log: Path) -> None:
        self.socket, self.log = connection, log
        self._reader = connection.makefile("rb")

    def send(self, message: Mapping[str, Any]) -> None:
        with contextlib.suppress(OSError):  # The next receive says why it has gone.
            self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self, seconds: float, doing: str) -> dict[str, Any]:
        try:
            self.socket.settimeout(seconds)
            line = self._reader.readline(MAX_MESSAGE)
        except TimeoutError:
            raise self.failure(f"Timed out after {seconds:g} s while {doing}.") from None
        except OSError:
            line = b""
        if not line.endswith(b"\n"):
            raise self.failure(f"The process died while {doing}.")
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            # A lone surrogate, as from a file name that is not UTF-8, cannot be written as JSON.
            said = message["error"].encode(errors="backslashreplace").decode()
            raise (UserError if message["fatal"] else WorkerError)(said)
        return message

    def expect(self, seconds: float, doing: str) -> dict[str, Any]:
        """An answer, where news of an exit is a failure."""
        message = self.receive(seconds, doing)
        if (status := message.get("exit")) is None:
            return message
        if status >= 0:
            raise self.failure(f"The process exited with status {status} while {doing}.")
        name = (
            signal.Signals(-status).name if -status in signal.Signals.__members__.values() else ""
        )
        hint = " It may have run out of memory." if name == "SIGKILL" else ""
        raise self.failure(f"The process was killed by {name or -status} while {doing}.{hint}")

    def failure(self, what: str) -> WorkerError:
        tail = b""
        with contextlib.suppress(OSError), self.log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 4000))
            tail = file.read()
        lines = [line for line in tail.decode(errors="replace").splitlines() if line.strip()]
        # Python's fault handler goes on to list the worker's own frames and every extension.
        ours = f"{os.path.dirname(WORKER)}/"
        lines = [line for line in lines if ours not in line and "Extension modules" not in line]
        return WorkerError("\n".join([*lines[-8:], what]))

    def close(self) -> None:
        self._reader.close()
        self.socket.close()


class Host:
    """A process that has imported one benchmark file."""

    def __init__(self, line: _Line, answer: dict[str, Any]) -> None:
        self._line, self.answer = line, answer

    def sample(self, order: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        self._line.send(order)
        result = self._line.expect(seconds, "taking a sample")
        self._line.receive(IMPORT_SECONDS, "ending a sample")
        return result


class Root:
    """A worker process that forks hosts. Any thread may ask for one."""

    def __init__(
        self, side: Side, counter: Counter, variables: Mapping[str, str], *, torch: bool
    ) -> None:
        self.side = side
        ours, theirs = socket.socketpair()
        self._line = _Line(ours, scratch_path(side).with_suffix(".log"))
        with theirs, self._line.log.open("wb") as log:
            self._process = subprocess.Popen(
                [*counter.launcher, side.python.executable, WORKER, "tree", str(theirs.fileno())],
                cwd=side.tree,
                env={**counter.variables, **side.variables, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._line.send({"first": side.first, "last": side.last, "torch": torch})
        self._lock = threading.Lock()
        self._ready = False
        self._failure: Exception | None = None

    @contextlib.contextmanager
    def host(self, file: str, name: str | None, seconds: float) -> Iterator[Host]:
        """Warmed up for the benchmark `name`. With None, its answer describes the file."""
        ours, theirs = socket.socketpair()
        folder = scratch_path(self.side)
        line = _Line(ours, folder.with_suffix(".log"))
        with theirs, contextlib.closing(line):
            self._hand_over(theirs, max(seconds, IMPORT_SECONDS))
            theirs.close()
            group = line.receive(IMPORT_SECONDS, "starting")["group"]
            try:
                path = str(self.side.tree / file)
                line.send({"file": path, "name": name, "log": str(line.log), "folder": str(folder)})
                yield Host(
                    line, line.expect(seconds, "warming up" if name else f"importing {file}")
                )
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)

    def _hand_over(self, connection: socket.socket, seconds: float) -> None:
        with self._lock:
            if not self._ready and self._failure is None:
                try:
                    self._ready = self._line.receive(seconds, "starting Python")["ready"]
                except (WorkerError, UserError) as error:
                    self._failure = error
            if self._failure:
                raise type(self._failure)(*self._failure.args)
            try:
                socket.send_fds(self._line.socket, [b"."], [connection.fileno()])
            except OSError:
                raise self._line.failure("The worker died.") from None

    def close(self) -> None:
        if self._process.returncode is None:
            end_session(self._process)
        with self._lock:
            self._line.close()


def end_session(leader: subprocess.Popen[bytes]) -> None:
    """Kill a process that leads its own session, and all that it has started."""
    leader.kill()
    deadline = time.monotonic() + 10
    while (members := _session_members(leader.pid)) and time.monotonic() < deadline:
        for pid in members:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    leader.wait()


def _session_members(session: int) -> list[int]:
    members = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            if int(fields[3]) == session and fields[0] != b"Z":
                members.append(int(stat.parent.name))
    return members


class Roots(contextlib.AbstractContextManager["Roots"]):
    """Owns roots, so that one exit ends them all, and with them every thread's wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._roots: list[Root] = []
        self.closed = False

    def start(
        self, side: Side, counter: Counter, variables: Mapping[str, str], *, torch: bool
    ) -> Root:
        with self._lock:
            if self.closed:
                raise WorkerError("Stopped.")
            self._roots.append(Root(side, counter, variables, torch=torch))
            return self._roots[-1]

    def __exit__(self, *error: object) -> None:
        with uninterrupted():
            with self._lock:
                self.closed = True
            for root in self._roots:
                root.close()
