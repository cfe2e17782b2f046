"""Long jobs that take short turns on the whole machine, each with a clock of its own.

A shared host changes speed by a fifth or more within minutes. One after the other, two jobs
would differ by that much for the same work.
"""

import contextlib
import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from drcompile.measure.signals import uninterrupted
from tools.speed import processes

Result = TypeVar("Result")
Clock = Callable[[], float]
_CLEAN_UP_SECONDS = 20
_FORKS = multiprocessing.get_context("fork")


class Job(Generic[Result]):
    """Work that runs for `turn` seconds at a time. Turns in proportion to length end together.

    Memory is read after each turn. To compare two jobs' peaks, give them equal turns, and the
    longer job more `in_a_row`.
    """

    result: Result

    def __init__(self, work: Callable[[Clock], Result], turn: float, in_a_row: int = 1) -> None:
        self.peak_memory, self.in_a_row = 0, in_a_row
        self._work, self._turn = work, turn
        self._waited = _FORKS.RawValue("d", 0)
        self._stopped_at = 0.0
        self._pid = 0

    def clock(self) -> float:
        """Read this job's clock, which stands still during the other jobs' turns."""
        while True:
            waited: float = self._waited.value
            now = time.perf_counter()
            if waited == self._waited.value:
                return now - waited

    def take_turn(self) -> bool:
        """Run the job for one turn, and return whether it needs another."""
        if self._pid:
            self._waited.value += time.perf_counter() - self._stopped_at
            processes.resume(self._pid)
        else:
            self._start()
        if self._answer.poll(self._turn):
            try:
                self.result = self._answer.recv()
            except EOFError:
                sys.exit("A job ended without a result. Its error is above.")
            self._process.join()
            return False
        self._stopped_at = time.perf_counter()
        processes.stop(self._pid)
        # Reading it is slow, so it is left out of every job's time.
        self.peak_memory = max(self.peak_memory, processes.memory(self._pid))
        return True

    def end(self) -> None:
        if self._pid and self._process.is_alive():
            processes.resume(self._pid)
            self._process.terminate()
            self._process.join(_CLEAN_UP_SECONDS)
            if self._process.is_alive():
                processes.kill(self._pid)
                self._process.join()

    def _start(self) -> None:
        self._answer, theirs = _FORKS.Pipe(duplex=False)
        self._process = _FORKS.Process(target=self._run, args=[theirs])
        with theirs:
            self._process.start()
        self._pid = self._process.pid or 0

    def _run(self, answer: Connection) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            answer.send(self._work(self.clock))


def take_turns(*jobs: Job[Any]) -> None:
    """Run the jobs in turn until each has its `result`."""
    if not processes.can_list():
        sys.exit("This kernel lists no child processes. Use one with CONFIG_PROC_CHILDREN.")
    waiting: Sequence[Job[Any]] = jobs
    try:
        while waiting:
            waiting = [job for job in waiting if all(job.take_turn() for _ in range(job.in_a_row))]
    finally:
        with uninterrupted():
            for job in jobs:
                job.end()
