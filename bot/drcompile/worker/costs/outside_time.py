"""The time in which this process does not compute: its children's CPU time, and waiting."""

from __future__ import annotations

import contextlib
import os
import resource
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..patching import replaced
from ..processes import descendants, has_children, statuses
from ..sampling.cold_imports import once_imported
from .line_sampler import by_stack, sampling
from .readings import Readings, line_parts, never_compile

if TYPE_CHECKING:
    from ..protocol import CostPart

_OTHERS = "other child processes"
MAY_QUEUE = 10
"""On a busy machine, other work is taken to last up to this many times its CPU time."""


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    never_compile(idle_seconds, ended_cpu, _command_of)
    children = _Children()
    child_cpu, earlier_sleeps = ended_cpu() + _living_cpu(), sleeps()
    explain = readings.explains("waiting")
    with children.watch(), sampling(children.other_idle, enabled=explain) as waits:
        idle = idle_seconds()
        yield
        idle, slept = idle_seconds() - idle, sleeps() > earlier_sleeps
    child_cpu = ended_cpu() + _living_cpu() - child_cpu
    readings.add("child_cpu", child_cpu, children.parts(child_cpu))
    # A process that never slept lost its idle time to the host of its virtual machine.
    waiting = idle - max(children.idle, child_cpu) if slept else 0
    readings.add("waiting", waiting, line_parts(by_stack(waits)))


class _Children:
    """The CPU time of each program that ended, and the time spent waiting for those."""

    def __init__(self) -> None:
        self.idle = 0.0
        self._cpu: dict[str, float] = {}
        self._longest: dict[str, tuple[float, str]] = {}
        self._charged = ended_cpu()
        self._depth, self._since = 0, 0.0

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        def hook(owner: object, *names: str) -> None:
            for name in names:
                stack.enter_context(replaced(owner, name, self._waiting(getattr(owner, name))))

        def hook_popen(subprocess: Any) -> None:
            hook(subprocess.Popen, "__init__", "communicate", "wait", "poll")

        never_compile(self._charge)
        with contextlib.ExitStack() as stack:
            hook(os, "system", "wait", "waitpid")
            stack.enter_context(once_imported("subprocess", hook_popen))
            yield

    def other_idle(self) -> float:
        """A clock that runs while this process waits for something other than a child."""
        return (self._since if self._depth else idle_seconds()) - self.idle

    def parts(self, total: float) -> list[CostPart]:
        parts: list[CostPart] = [
            {"name": program, "amount": seconds, "detail": self._longest[program][1]}
            for program, seconds in self._cpu.items()
        ]
        return [*parts, {"name": _OTHERS, "amount": max(total - sum(self._cpu.values()), 0)}]

    def _waiting(self, function: Callable[..., object]) -> Callable[..., object]:
        def waiting(*args: Any, **kwargs: Any) -> object:
            if not self._depth:
                self._since = idle_seconds()
            self._depth += 1
            try:
                return function(*args, **kwargs)
            finally:
                if self._depth == 1:
                    self.idle += max(idle_seconds() - self._since, 0)
                    self._charge(args[0] if args else None)
                self._depth -= 1

        never_compile(waiting)
        return waiting

    def _charge(self, child: object) -> None:
        before, self._charged = self._charged, ended_cpu()
        if (seconds := self._charged - before) and (command := _command_of(child)):
            program = command.split()[0]
            self._cpu[program] = self._cpu.get(program, 0) + seconds
            self._longest[program] = max(self._longest.get(program, (0, "")), (seconds, command))


def _command_of(child: object) -> str:
    """The command of a `Popen` or of `os.system`, without the folder of its program."""
    command = getattr(child, "args", child)
    words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
    if not isinstance(words, (list, tuple)):
        return ""
    program, _, rest = " ".join(map(os.fsdecode, words)).strip().partition(" ")
    return f"{os.path.basename(program)} {rest}".strip()[:2000]


def idle_seconds() -> float:
    """A clock that runs while this process neither computes nor may be waiting for a core."""
    try:
        with open("/proc/self/schedstat", "rb") as file:
            queued = int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        queued = 0
    # Linux keeps the time in the queue by thread, and forgets it when the thread ends.
    own = time.thread_time()
    return time.monotonic() - own - queued - MAY_QUEUE * (time.process_time() - own)


def sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def ended_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


GAUGES = idle_seconds, sleeps, ended_cpu


def _living_cpu() -> float:
    """The CPU time of the descendants that still run, such as a pool of compile workers."""
    processes = dict(statuses()) if has_children() else {}
    living = descendants(os.getpid(), processes)
    return sum(sum(map(int, processes[pid][11:15])) for pid in living) / os.sysconf("SC_CLK_TCK")
