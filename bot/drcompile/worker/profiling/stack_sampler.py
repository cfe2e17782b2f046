"""The pass of a profile that samples Python stacks on a timer, and weights them by the counter.

A profile hook would slow every bytecode on Python 3.11, by a varying amount. Between two ticks of
a timer, the code runs as it does in any other sample.
"""

from __future__ import annotations

import ctypes
import itertools
import random
import signal
import sys
import threading
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from ..sampling.counter import Meter, Read
from ..source_stacks import SourceStack
from .compiled_source import SourceFinder

if TYPE_CHECKING:
    from ..protocol import CounterSpec

TICKS = 30_000
# The shortest gap between ticks, in instructions. Below it, a tick's own cost would dominate.
MIN_GAP = 8_000
_SECONDS_PER_INSTRUCTION = 0.25e-9
_MIN_SECONDS = 10e-6
# A tick comes even after a long native call, so this many gaps without one mean the timer is off.
_SILENT_GAPS = 2_000
_REPEAT_GAPS = 50

Stack = tuple[tuple[int, ...], tuple[int, ...]]
"""Innermost first: the `id` of each frame's code, and its offset in that code."""


class StackMeter(Meter):
    """A meter that also attributes the instructions between two ticks to the current stack."""

    def __init__(self, read: Read | None, counter: CounterSpec, expected: int) -> None:
        super().__init__(read)
        self.weights: dict[Stack, float] = {}
        self.codes: dict[int, CodeType] = {}
        self.sources: dict[tuple[SourceStack, bool], float] = {}
        """The same weights by the source being compiled, and whether they are for its guards."""
        self._finder = SourceFinder()
        self.ticks = 0
        self._timer_stopped = False
        self._gap = max(MIN_GAP, expected // TICKS)
        self._wake: Any = None
        self._seconds = max(_MIN_SECONDS, self._gap * _SECONDS_PER_INSTRUCTION)
        if counter["kind"] == "valgrind":
            # The timer expires at once, and the tool decides when its signal arrives.
            self._wake, self._seconds = ctypes.PyDLL(counter["library"]).drcompile_wake, 2e-6
        # Its own generator: the benchmark's random numbers must be those of any other sample.
        self._random = random.Random(0).random
        self._outer: set[FrameType | None] = set()
        self._on = False
        self._mark = 0
        self._backoff = 1.0
        self._overhead = 0.0
        self._share = 1.0
        signal.signal(signal.SIGALRM, self._tick)
        signal.siginterrupt(signal.SIGALRM, False)
        self._calibrate()

    @property
    def disturbed(self) -> bool:
        """Whether the benchmark replaced the signal handler or stopped the timer."""
        return self._timer_stopped or signal.getsignal(signal.SIGALRM) != self._tick

    def _calibrate(self) -> None:
        """Measure the part of a tick's cost that falls outside its two counter readings."""

        def spin() -> int:
            before = self.read()
            # The loop allocates nothing, so its own cost is the same in every run. A difference
            # between two runs would be taken for the cost of the ticks.
            for _ in itertools.repeat(None, 100_000):
                callable(before)
            return self.read() - before

        gap, self._gap = self._gap, MIN_GAP * 3
        spin()
        unsampled = spin()
        with self:
            spin()
        self._overhead = max(0.0, (sum(self.weights.values()) - unsampled) / max(self.ticks, 1))
        self._gap, self.weights, self.sources = gap, {}, {}
        self.ticks = self.total = self.regions = 0

    def start(self) -> None:
        super().start()
        if self._depth == 1:
            # Signals reach the main thread only, so another thread's work gets no stack.
            self._on = threading.current_thread() is threading.main_thread()
            frame: FrameType | None = sys._getframe()
            self._outer = {None}
            while frame:
                self._outer.add(frame)
                frame = frame.f_back
            self._mark = self.read()
            if self._on:
                self._arm()

    def stop(self) -> None:
        if self._depth == 1:
            ticking, self._on = self._on, False
            rest = self.read() - self._mark
            self._timer_stopped |= ticking and rest > _SILENT_GAPS * self._gap
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.weights[(), ()] = self.weights.get(((), ()), 0) + rest * self._share
            self._outer = set()
        super().stop()

    def replay(self, call: Any, argument: object, cost: int) -> None:
        """Run the call many times and take the mean, since one call lasts only a few ticks."""
        times = min(max(self._gap * TICKS // 4 // max(cost, 1), 10), 2_000)
        self._share = 1 / times
        with self:
            for _ in range(times):
                call(argument)

    def _tick(self, _: int, frame: Any) -> None:
        spent = self.read() - self._mark
        if not self._on:
            return
        self._on = False  # The timer repeats, and must not start a tick inside this one.
        # Back off if the timer fired before its handler returned, or it would recurse forever.
        early = frame is not None and frame.f_code is StackMeter._arm.__code__
        self._backoff = self._backoff * 2 if early else max(1.0, self._backoff * 0.99)
        source = self._finder.find(frame)
        codes, offsets, outer = [], [], self._outer
        while frame not in outer:
            codes.append(frame.f_code)
            offsets.append(frame.f_lasti)
            frame = frame.f_back
        stack = tuple(map(id, codes)), tuple(offsets)
        if stack not in self.weights:
            self.weights[stack] = 0
            self.codes.update(zip(stack[0], codes, strict=True))
        weight = (spent - self._overhead) * self._share
        self.weights[stack] += weight
        self.sources[source] = self.sources.get(source, 0) + weight
        self.ticks += 1
        del codes, offsets, stack, source
        self._on = True
        self._mark = self.read()
        self._arm()

    def _arm(self) -> None:
        # At a fixed interval, ticks could fall in step with a loop.
        scale = 0.5 + self._random()
        if self._wake:
            self._wake(int(self._gap * scale))
            scale = 1
        seconds = self._seconds * scale * self._backoff
        # Python can miss a signal that comes as it leaves a handler, which would end the ticks.
        again = 0 if self._wake else seconds * _REPEAT_GAPS
        signal.setitimer(signal.ITIMER_REAL, seconds, again)
