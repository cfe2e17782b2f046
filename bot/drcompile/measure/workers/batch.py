"""Driving a batch: a process that starts once, and forks for one run of each of many benchmarks."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence

from drcompile.measure.environment.side import Side
from drcompile.measure.sandbox.private_folders import Sandbox
from drcompile.measure.workers.benchmark_process import BenchmarkProcess, warm_up
from drcompile.measure.workers.channel import Channel, TryAgainError, WorkerError
from drcompile.worker.protocol import Exited, Forking


class Batch:
    """A batch that has started. After any error it is of no more use."""

    def __init__(self, channel: Channel, sandbox: Sandbox, side: Side, seconds: float) -> None:
        self._channel, self._sandbox, self._side, self._seconds = channel, sandbox, side, seconds
        self._await_forking("starting a batch")

    @contextlib.contextmanager
    def file(self, file: str, pytest: Sequence[str]) -> Iterator[None]:
        """Import a file in a fork, which the benchmarks of the block fork from."""
        with self._sandbox.undoing_writes():
            self._channel.send({"file": str(self._side.tree / file), "pytest": [*pytest]})
            self._await_forking(f"importing {file}")
            yield
            self._channel.send({"no_more": True})
            self._channel.receive(Exited, self._seconds, f"leaving {file}")

    @contextlib.contextmanager
    def benchmark(self, file: str, name: str) -> Iterator[BenchmarkProcess]:
        """Warm up one of the file's benchmarks in a fork. The block must take its one sample."""
        folder = self._side.sandboxes.scratch_path()
        try:
            with self._sandbox.undoing_writes():
                self._channel.send({"name": name, "folder": str(folder)})
                yield warm_up(self._channel, self._sandbox, self._side, file, self._seconds)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _await_forking(self, doing: str) -> None:
        if unsafe := self._channel.receive(Forking, self._seconds, doing)["unsafe"]:
            raise WorkerError(f"After {doing}, {unsafe}.")
        if self._sandbox.note_lookups():
            raise TryAgainError
