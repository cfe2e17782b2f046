"""The pass of a profile that counts calls and each function's own cost, with cProfile's hook."""

from __future__ import annotations

import _lsprof  # cProfile itself imports `profile`, a name that a project may have taken.
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from ..sampling.counter import Meter, Read

_CALIBRATION_CALLS = 2_000


class CallMeter(Meter):
    """A meter that also traces every Python call in its regions."""

    def __init__(self, read: Read | None) -> None:
        super().__init__(read)
        self._callee_overhead, self._caller_overhead = self._calibrate()
        self._profile = self._new_profile()
        self._hook: object = None
        self.disturbed = False
        """Whether the benchmark replaced the profile hook."""

    def _new_profile(self) -> _lsprof.Profiler:
        return _lsprof.Profiler(self.read, 1.0, True, False)

    def _calibrate(self) -> tuple[float, float]:
        """Measure the hook's overhead per call, in the callee and in the caller."""

        def inner() -> None:
            pass

        def outer() -> None:
            for _ in range(_CALIBRATION_CALLS):
                inner()

        outer()
        before = self.read()
        outer()
        untraced = self.read() - before
        profile = self._new_profile()
        profile.enable()
        outer()
        profile.disable()
        own = {entry.code: entry.inlinetime for entry in profile.getstats()}
        return own[inner.__code__] / _CALIBRATION_CALLS, (
            own[outer.__code__] - untraced
        ) / _CALIBRATION_CALLS

    def start(self) -> None:
        super().start()
        if self._depth == 1:
            self._profile.enable()
            self._hook = sys.getprofile()

    def stop(self) -> None:
        if self._depth == 1:
            self.disturbed |= sys.getprofile() is not self._hook
            self._profile.disable()
        super().stop()

    def replay(self, call: Any, argument: object, cost: int) -> None:
        with self:
            call(argument)

    def functions(self) -> Iterator[tuple[CodeType, int, int, list[tuple[CodeType, int]]]]:
        """Yield each function's code, calls and own instructions, and its calls of each callee."""
        for entry in self._profile.getstats():
            made = [(callee.code, callee.callcount) for callee in entry.calls or ()]
            callees = [(code, calls) for code, calls in made if isinstance(code, CodeType)]
            overhead = self._callee_overhead * entry.callcount
            overhead += self._caller_overhead * sum(calls for _, calls in callees)
            if isinstance(entry.code, CodeType):
                yield entry.code, entry.callcount, round(entry.inlinetime - overhead), callees
