"""What a process pays once, before its measured call: imports, set-up and the warm-up."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import TYPE_CHECKING, Any

from ..sampling.counter import Read, _read_perf_event, open_counter
from .readings import Readings, never_compile

if TYPE_CHECKING:
    from ..protocol import CostPart, CostReading, CounterSpec
    from .startup_clocks import StartupClocks

WARM_UP = "the warm-up"
_BOOTSTRAP: Any = sys.modules["_frozen_importlib"]


class Startup:
    """Adds up the stages of starting, across forks, and charges each import to its module.

    With the counter "none" it reads CPU time. With no counter and no clocks it does nothing.
    """

    def __init__(self, counter: CounterSpec | None, clocks: StartupClocks | None = None) -> None:
        self._counter, self._clocks, self._load = counter, clocks, _BOOTSTRAP._load_unlocked
        self._parts: dict[str, CostPart] = {}
        self._running: list[str] = []
        self._read: Read = time.process_time_ns
        self._last = 0
        self._profiler: Any = None
        self._before_warm_up: float | None = None

    def begin(self, stage: str) -> None:
        """Start a stage, or go on to the next."""
        if not (self._counter or self._clocks):
            return
        self._charge(ends_stage=True)
        self._read = (self._counter and open_counter(self._counter)) or self._read
        if self._clocks:
            self._clocks.restart()
        self._parts.setdefault(stage, {"name": stage, "amount": 0})
        self._running, self._last = [stage], self._read()
        _BOOTSTRAP._load_unlocked = self._import
        never_compile(self._import, self._charge, _read_perf_event)

    def begin_warm_up(self, *, explain: bool) -> None:
        """Start the last stage. To explain it, split its cost by function."""
        self.begin(WARM_UP)
        self._before_warm_up = self._total()
        if explain:
            import _lsprof

            self._profiler = _lsprof.Profiler(self._read, 1.0, False, False)
            self._profiler.enable()

    def end(self) -> None:
        """Stop adding, before a fork or a sample."""
        if self._profiler:
            self._profiler.disable()
        self._charge(ends_stage=True)
        self._running = []
        _BOOTSTRAP._load_unlocked = self._load

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        """Stop the clocks while the process waits for the driver."""
        self._charge(ends_stage=True)
        yield
        if self._clocks:
            self._clocks.restart()

    def readings(self, repeated: int | None) -> dict[str, CostReading]:
        """The measures of start-up.

        `repeated` is the part of the warm-up that every call pays again. It is 0 if the warm-up is
        another call than the measured one, and None if nothing was counted.
        """
        readings, parts, total = Readings(), list(self._parts.values()), self._total()
        for measure, amounts in self._clocks.amounts.items() if self._clocks else ():
            readings.add(measure, sum(amounts.values()), self._parts_with(amounts))
        if self._counter is None:
            return readings.by_measure
        if self._counter["kind"] == "none":
            # A clock cannot tell first use from the work that the warm-up shares with the call.
            seconds = {x["name"]: x["amount"] / 1e9 for x in parts if x["name"] != WARM_UP}
            readings.add("startup_cpu", sum(seconds.values()), self._parts_with(seconds))
            return readings.by_measure
        readings.add("startup_instructions", total, self._by_function() or parts)
        readings.add("startup_warm_up", self._parts.get(WARM_UP, {"amount": 0})["amount"])
        if repeated is not None:
            imports = total if self._before_warm_up is None else self._before_warm_up
            readings.add("startup_once", total - repeated if repeated else imports)
        return readings.by_measure

    def _parts_with(self, amounts: Mapping[str, float]) -> list[CostPart]:
        """Every part, since one that is left out would look like a new import on the other side."""
        parts = self._parts.items() if amounts else ()
        return [{**part, "amount": amounts.get(name, 0)} for name, part in parts]

    def _total(self) -> float:
        return sum(part["amount"] for part in self._parts.values())

    def _charge(self, *, ends_stage: bool = False) -> None:
        before, self._last = self._last, self._read()
        if self._running:
            self._parts[self._running[-1]]["amount"] += self._last - before
            if self._clocks:
                self._clocks.charge(self._running[-1], now=ends_stage)

    def _import(self, spec: Any) -> Any:
        self._charge()
        name, running = f"importing `{spec.name}`", self._running
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        stack = [(frame.f_code.co_filename, frame.f_lineno or 0, "")]
        # One statement imports a package and then its modules, which makes them one import.
        package = self._parts.get(f"importing `{spec.name.rpartition('.')[0]}`")
        parent = package["name"] if package and package["stack"] == stack else "".join(running[-1:])
        self._parts.setdefault(name, {"name": name, "amount": 0, "stack": stack, "parent": parent})
        running.append(name)
        try:
            return self._load(spec)
        finally:
            self._charge()
            running.remove(name)

    def _by_function(self) -> list[CostPart]:
        entries = self._profiler.getstats() if self._profiler else ()
        return [
            {
                "name": f"`{getattr(entry.code, 'co_qualname', entry.code.co_name)}` in {WARM_UP}",
                "amount": entry.inlinetime,
                "stack": [(entry.code.co_filename, entry.code.co_firstlineno, "")],
            }
            for entry in entries
            # An import is a part of its own.
            if isinstance(entry.code, CodeType) and entry.code.co_name != "<module>"
        ]
