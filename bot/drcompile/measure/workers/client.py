"""Starting, driving and killing the processes of worker/entry/fork_server.py."""

import contextlib
import logging
import os
import shlex
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from drcompile.errors import UserError
from drcompile.globs import from_root
from drcompile.measure.counter.choose import Counter
from drcompile.measure.counter.compiler_shim import portable_compiler
from drcompile.measure.environment.side import Side
from drcompile.measure.sandbox.private_folders import Sandbox
from drcompile.measure.signals import uninterrupted
from drcompile.measure.workers.batch import Batch
from drcompile.measure.workers.benchmark_process import BenchmarkProcess, warm_up
from drcompile.measure.workers.channel import (
    IMPORT_SECONDS,
    Channel,
    Expected,
    TryAgainError,
    WorkerError,
)
from drcompile.resources import WORKER
from drcompile.worker.processes import kill_descendants, kill_session
from drcompile.worker.protocol import (
    BenchmarkOptions,
    BenchmarkRequest,
    CollectedFile,
    CollectRequest,
    ProbeOptions,
    Ready,
    StartRequest,
    SupervisorStarted,
    TestFiles,
)

logger = logging.getLogger(__name__)


class ForkServer:
    """A worker process that forks benchmark processes. Any thread may ask for one."""

    def __init__(
        self,
        side: Side,
        counter: Counter,
        variables: Mapping[str, str],
        *,
        torch: bool,
        probe: ProbeOptions | None,
        startup: bool,
        seed: int,
    ) -> None:
        self.side, self._emulated = side, bool(counter.launcher)
        self._sandbox = side.sandboxes.open()
        self._channel = Channel(f"Fork server on {side.name}", emulated=self._emulated)
        connection, output = self._channel.worker_ends
        variables = {**counter.variables, **side.variables, **self._sandbox.variables, **variables}
        command = [*counter.launcher, side.python.executable, WORKER, "fork_server"]
        command.append(str(connection))
        logger.debug("Starting a fork server in %s: %s", side.tree, shlex.join(command))
        self._process = subprocess.Popen(
            command,
            cwd=side.tree / side.directory,
            env=variables | portable_compiler(side, counter),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[connection],
            start_new_session=True,
        )
        self._channel.close_worker_ends()
        self._channel.send(
            StartRequest(
                path_prepend=side.path_prepend,
                path_append=side.path_append,
                torch=torch,
                probe=probe,
                startup=counter.spec if startup else None,
                seed=seed,
            )
        )
        self._lock = threading.Lock()
        self._ready = self._closed = False
        self._failure: Exception | None = None

    def wait(self, seconds: float = IMPORT_SECONDS) -> None:
        """Wait until it is ready to fork. Raises if it could not start."""
        with self._lock:
            if self._closed:
                raise WorkerError("Stopped.")
            if not self._ready and self._failure is None:
                self._await_start(seconds)
            if self._failure:
                raise type(self._failure)(*self._failure.args)

    def collect(self, file: str, seconds: float, pytest: Sequence[str] = ()) -> CollectedFile:
        """Import a file in a new process, and return the benchmarks that it declares.

        With pytest's arguments for the file, those are the tests that count something.
        """
        return self._ask("collect", CollectedFile, file, seconds, pytest)

    def list_test_files(self, pytest: Sequence[str], seconds: float) -> list[str]:
        """Return the files that pytest collects with these arguments."""
        files = self._ask("list_test_files", TestFiles, pytest[0], seconds, pytest)["files"]
        return [from_root(self.side.directory, file) for file in files]

    def _ask(
        self,
        kind: Literal["collect", "list_test_files"],
        expected: type[Expected],
        file: str,
        seconds: float,
        pytest: Sequence[str],
    ) -> Expected:
        while True:
            with (
                contextlib.suppress(TryAgainError),
                self._fork(file, seconds) as (channel, sandbox),
            ):
                path, variables = str(self.side.tree / file), sandbox.variables
                channel.send(
                    CollectRequest(kind=kind, file=path, pytest=[*pytest], variables=variables)
                )
                doing = "running the tests in" if pytest and kind == "collect" else "importing"
                answer = channel.receive(expected, seconds, f"{doing} {file}")
                if not sandbox.note_success():
                    return answer

    @contextlib.contextmanager
    def start_benchmark(
        self,
        file: str,
        name: str,
        seconds: float,
        *,
        options: BenchmarkOptions,
        pytest: Sequence[str] = (),
    ) -> Iterator[BenchmarkProcess]:
        """Fork a process that imports the benchmark `name` and warms it up."""
        with self._fork(name, seconds) as (channel, sandbox):
            channel.send(self._request(file, name, pytest, sandbox, options))
            yield warm_up(channel, sandbox, self.side, file, seconds)

    @contextlib.contextmanager
    def start_batch(
        self,
        file: str,
        name: str,
        seconds: float,
        *,
        options: BenchmarkOptions,
        pytest: Sequence[str] = (),
    ) -> Iterator[Batch]:
        """Fork a process that can run this benchmark and others like it, one after another."""
        with self._fork(name, seconds, learns=False) as (channel, sandbox):
            channel.send({**self._request(file, name, pytest, sandbox, options), "batch": True})
            yield Batch(channel, sandbox, self.side, seconds)

    def _request(
        self,
        file: str,
        name: str,
        pytest: Sequence[str],
        sandbox: Sandbox,
        options: BenchmarkOptions,
    ) -> BenchmarkRequest:
        return BenchmarkRequest(
            kind="benchmark",
            file=str(self.side.tree / file),
            name=name,
            pytest=[*pytest],
            variables=sandbox.variables,
            folder=str(sandbox.folder),
            options=options,
            batch=False,
        )

    @contextlib.contextmanager
    def _fork(
        self, name: str, seconds: float, *, learns: bool = True
    ) -> Iterator[tuple[Channel, Sandbox]]:
        """Fork a supervised process with private folders, for the benchmark or file `name`."""
        with contextlib.ExitStack() as stack:
            if exclusive := self.side.sandboxes.exclusive:
                stack.enter_context(exclusive)
            channel = Channel(f"{name} on {self.side.name}", emulated=self._emulated)
            stack.callback(channel.close)
            self._request_fork(channel, max(seconds, IMPORT_SECONDS))
            sandbox = self.side.sandboxes.open(name, inside=self._sandbox, learns=learns)
            stack.callback(sandbox.close)
            started = channel.receive(SupervisorStarted, IMPORT_SECONDS, "starting")
            stack.callback(_end_supervisor, started["supervisor"])
            logger.debug("%s started, with private folders in %s", channel.label, sandbox.folder)
            try:
                yield channel, sandbox
            except WorkerError as error:
                logger.debug("%s failed: %s", channel.label, error)
                if sandbox.note_failure():
                    raise TryAgainError from None
                raise

    def _request_fork(self, channel: Channel, seconds: float) -> None:
        """Pass the worker's ends of a channel to the fork server, which forks to serve them."""
        self.wait(seconds)
        with self._lock:
            if self._closed:
                raise WorkerError("Stopped.")
            try:
                socket.send_fds(self._channel.socket, [b"."], channel.worker_ends)
            except OSError:
                raise self._channel.failure("The worker died.") from None
            channel.close_worker_ends()

    def _await_start(self, seconds: float) -> None:
        try:
            self._ready = self._channel.receive(Ready, seconds, "starting Python")["ready"]
            self._sandbox.save()
        except (WorkerError, UserError) as error:
            logger.debug("%s failed: %s", self._channel.label, error)
            self._failure = error
            with contextlib.suppress(subprocess.TimeoutExpired):
                if self._process.wait(1) == -signal.SIGILL:
                    self._failure = self._channel.ended(-signal.SIGILL, "starting Python")

    def close(self) -> None:
        """Kill the fork server and everything that it started."""
        if not self._closed:
            end_session(self._process)
            with self._lock:
                self._closed = True
                self._channel.close()
                # Modules that torch imported may remember the server's folders, which forks share.
                self.side.sandboxes.leaked |= self._ready and self._sandbox.has_new_files()
                self._sandbox.close()


def _end_supervisor(pid: int) -> None:
    kill_descendants(pid)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def end_session(leader: subprocess.Popen[bytes]) -> None:
    """Kill a process that leads its own session, and all that it has started."""
    if leader.returncode is None:
        kill_descendants(leader.pid)
    leader.kill()
    kill_session(leader.pid)
    leader.wait()


class ForkServers(contextlib.AbstractContextManager["ForkServers"]):
    """Owns fork servers. Leaving the block kills them all, which ends every thread's wait."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._servers: list[ForkServer] = []
        self.closed = False

    def start(
        self,
        side: Side,
        counter: Counter,
        variables: Mapping[str, str],
        *,
        torch: bool,
        probe: ProbeOptions | None = None,
        startup: bool = False,
        seed: int = 0,
    ) -> ForkServer:
        """Start a fork server, which imports torch first if `torch` is set.

        `startup` measures start-up with the counter. `seed` is for the `random` module.
        """
        with self._lock:
            if self.closed:
                raise WorkerError("Stopped.")
            server = ForkServer(
                side, counter, variables, torch=torch, probe=probe, startup=startup, seed=seed
            )
            self._servers.append(server)
            return server

    def __exit__(self, *error: object) -> None:
        with uninterrupted():
            with self._lock:
                self.closed = True
            for server in self._servers:
                server.close()
