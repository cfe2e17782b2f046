"""Sharing the start of a process among many plain benchmarks, whose runs are often shorter."""

import itertools
import logging
import math
import posixpath
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from drcompile.errors import UserError
from drcompile.measure.sampling.tasks import SampleTask, can_fork
from drcompile.measure.workers.batch import Batch
from drcompile.measure.workers.benchmark_process import BenchmarkProcess
from drcompile.measure.workers.channel import TryAgainError, WorkerError
from drcompile.worker.protocol import SampleResult

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BatchPlan:
    """One run of each of these tasks, which are in the order of their files."""

    run: int
    tasks: Sequence[SampleTask]


def plan_batches(tasks: Sequence[SampleTask], threads: int) -> list[BatchPlan]:
    """Put the runs of plain benchmarks in batches, enough to keep this many threads busy.

    No batch has two runs of one benchmark. So its runs come from different processes, and are as
    independent of each other as if it had run alone.
    """
    alike = defaultdict(list)
    for task in sorted(tasks, key=_file_of):
        if (key := _process_key(task)) is not None:
            alike[key].append(task)
    plans = [
        BatchPlan(run, [task for task in group if run < task.runs])
        for group in alike.values()
        if len(group) > 1
        for run in range(max(task.runs for task in group))
    ]
    parts = math.ceil(threads / max(len(plans), 1))
    return [
        BatchPlan(plan.run, plan.tasks[start : start + size])
        for plan in sorted(plans, key=lambda plan: plan.run)
        for size in [math.ceil(len(plan.tasks) / parts)]
        for start in range(0, len(plan.tasks), size)
    ]


def _process_key(task: SampleTask) -> Hashable | None:
    """What must be equal for two tasks to share a process. None if this one cannot share any."""
    info = task.benchmark
    usage = task.side.sandboxes.settled_usage(info.declared_name)
    # These runs depend on an earlier run of the same task.
    in_order = info.restart or (task.profile and task.samples)
    if info.torch or not can_fork(info) or in_order or usage is None or task.side.failure:
        return None
    # pytest finds its settings and `conftest.py` by the folder.
    folder = posixpath.dirname(info.file) if info.pytest else None
    options = tuple(itertools.dropwhile(lambda word: not word.startswith("-"), info.pytest))
    return task.side.name, task.kind, task.profiled, info.metric, usage, folder, options


def _file_of(task: SampleTask) -> tuple[str, tuple[str, ...]]:
    return task.benchmark.file, task.benchmark.pytest


class Batches:
    """Runs batches, from any thread, and gathers each task's results from them.

    A task that meets any problem is given up, since the shared process may be the cause. It must
    then run alone, which decides whether it fails.
    """

    def __init__(
        self,
        start: Callable[[SampleTask], AbstractContextManager[Batch]],
        take: Callable[[BenchmarkProcess, SampleTask, int], SampleResult],
    ) -> None:
        """`start` starts a batch for tasks like this one. `take` takes a task's run by index."""
        self._start, self._take = start, take
        self._results: dict[int, dict[int, SampleResult]] = defaultdict(dict)
        self._given_up: set[int] = set()
        self._modules: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
        self._lock = threading.Lock()

    def run(self, plan: BatchPlan) -> Generator[tuple[SampleTask, list[SampleResult]], None, None]:
        """Take the plan's runs, and yield each task that then has all of its results."""
        waiting = {id(task): task for task in plan.tasks}
        while affected := list(filter(self._is_wanted, waiting.values())):
            try:
                with self._start(affected[0]) as batch:
                    for (file, pytest), tasks in itertools.groupby(affected, _file_of):
                        affected = in_file = list(tasks)
                        with batch.file(file, pytest):
                            for task in filter(self._is_wanted, in_file):
                                affected = [waiting.pop(id(task))]
                                with batch.benchmark(file, task.benchmark.declared_name) as process:
                                    result = self._take(process, task, plan.run)
                                if results := self._add(task, plan.run, result):
                                    yield task, results
            except (WorkerError, TryAgainError, UserError) as error:
                logger.debug("%d tasks will run alone, after %r", len(affected), error)
                self._given_up.update(map(id, affected))

    def _is_wanted(self, task: SampleTask) -> bool:
        return id(task) not in self._given_up

    def _add(self, task: SampleTask, run: int, result: SampleResult) -> list[SampleResult] | None:
        """Keep a result. If it is the task's last, return them all."""
        with self._lock:
            # This is most of a result's memory, and most runs load the same modules.
            modules = result["modules"]
            result["modules"] = self._modules.setdefault(tuple(modules.items()), modules)
            self._results[id(task)][run] = result
            if len(self._results[id(task)]) < task.runs:
                return None
            return [result for _, result in sorted(self._results.pop(id(task)).items())]
