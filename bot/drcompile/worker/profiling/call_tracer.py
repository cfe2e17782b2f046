"""Who calls whom how often, and what each function costs by itself, from cProfile's hook."""

from __future__ import annotations

import _lsprof  # cProfile itself imports `profile`, a name that a project may have taken.
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from ..sampling.counter import Meter, Read

_TRIALS = 2_000


class CallMeter(Meter):
    def __init__(self, read: Read | None) -> None:
        super().__init__(read)
        self._when_called, self._when_calling = self._calibrate()
        self._profile = self._new_profile()
        self._hook: object = None
        self.disturbed = False
        """Whether the benchmark took the hook."""

    def _new_profile(self) -> _lsprof.Profiler:
        return _lsprof.Profiler(self.read, 1.0, True, False)

    def _calibrate(self) -> tuple[float, float]:
        """What the hook adds to the function that is called, and to the one that calls."""

        def inner() -> None:
            pass

        def outer() -> None:
            for _ in range(_TRIALS):
                inner()

        outer()
        before = self.read()
        outer()
        plain = self.read() - before
        profile = self._new_profile()
        profile.enable()
        outer()
        profile.disable()
        own = {entry.code: entry.inlinetime for entry in profile.getstats()}
        return own[inner.__code__] / _TRIALS, (own[outer.__code__] - plain) / _TRIALS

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
        """Each one's code, calls and own instructions, and how often it calls each callee."""
        for entry in self._profile.getstats():
            made = [(each.code, each.callcount) for each in entry.calls or ()]
            callees = [(code, calls) for code, calls in made if isinstance(code, CodeType)]
            overhead = self._when_called * entry.callcount
            overhead += self._when_calling * sum(calls for _, calls in callees)
            if isinstance(entry.code, CodeType):
                yield entry.code, entry.callcount, round(entry.inlinetime - overhead), callees
