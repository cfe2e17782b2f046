"""Calling a benchmark again after its measured call, to see whether it ever stops compiling."""

from __future__ import annotations

import contextlib
import inspect
import signal
import time
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, NoReturn

import torch

from .. import torch_adapter
from ..collect.decorator import WHOLE_CALL
from ..patching import replaced
from ..sampling.counter import Meter

if TYPE_CHECKING:
    from ..protocol import Observation, Repeats, Site

_COMPILE_HOOK = "torch._dynamo.convert_frame:_compile"
_WRAP_HOOK = "torch._dynamo.eval_frame:_TorchDynamoContext.__call__"
# At its limit Dynamo gives up compiling, which would look as if it had settled.
_NO_LIMIT = {"recompile_limit": 10_000, "accumulated_recompile_limit": 10_000}
_LIMIT_MESSAGES = ("recompile limit exceeded", "recompile_limit reached")


class _StopError(BaseException):
    """Ends a call that can show nothing. It passes through any `except Exception`."""


def repeat(
    call: Callable[[], object], first: Observation, seconds: float, deadline: float
) -> Repeats | None:
    """Make a second, third and fourth call before `deadline`. The first took `seconds`.

    Returns None if the calls say nothing about a model that is called repeatedly: one fails or
    takes too long, or each resets Dynamo, exports, or makes a new model.
    """
    limits_hit = _limits_hit()
    if not first["work"].get("graphs") and not limits_hit:
        return {"compiles": 0, "sites": []}
    if torch_adapter.EXPORT_HOOK in first.get("used_hooks", ()):
        return None

    def again() -> _Call:
        made = _Call(call, min(5 + 3 * seconds, deadline - time.monotonic()))
        # The benchmark sets a limit of its own.
        if _limits_hit() > limits_hit:
            _stop()
        return made

    with contextlib.suppress(BaseException), torch._dynamo.config.patch(_NO_LIMIT):
        if limits_hit:
            # Raising the limit does not bring back a function that Dynamo has given up on.
            torch._dynamo.reset()
            limits_hit = _limits_hit()
            again()
        # The second call may compile for good reason, such as a size that turns dynamic.
        again()
        third = again()
        if not third.compiles:
            return {"compiles": 0, "sites": []}
        fourth = again()
        if fourth.models.keys() <= third.models.keys():
            return {"compiles": fourth.compiles, "sites": fourth.sites}
    return None


def _limits_hit() -> int:
    """How often Dynamo has given up on a function at its recompile limit."""
    counts = torch._dynamo.utils.counters.get("unimplemented", {}).items()
    return sum(n for message, n in counts if any(each in message for each in _LIMIT_MESSAGES))


class _Call:
    """Makes one call, and records what it compiled."""

    def __init__(self, call: Callable[[], object], seconds: float) -> None:
        if seconds <= 0:
            _stop()
        self.compiles = 0
        self.models: dict[int, object] = {}
        """By id: what `torch.compile` was given, and the compiled frames' modules and `self`."""
        observer = torch_adapter.Observer(WHOLE_CALL, Meter(None))
        compiles = torch_adapter.find_hook(_COMPILE_HOOK) or _stop()
        wraps = torch_adapter.find_hook(_WRAP_HOOK) or _stop()
        recording_wraps = self._recording_wraps(getattr(*wraps))
        torch_adapter.never_compile(_stop, _owner, recording_wraps, self._note)
        with (
            replaced(*compiles, self._recording_compiles(getattr(*compiles))),
            replaced(*wraps, recording_wraps),
            replaced(torch._dynamo, "reset", _stop),
            observer.watch(),
        ):
            signal.signal(signal.SIGALRM, _stop)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            try:
                call()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        self.sites: list[Site] = [
            {**site, "kind": "repeat_compiles"}
            for site in observer.distinct_sites()
            if site["kind"] == "recompiles"
        ]

    def _recording_compiles(self, compile_frame: Any) -> Callable[..., object]:
        def recorded(code: Any, globals_: Any, locals_: Any, *args: Any, **kwargs: Any) -> object:
            self.compiles += 1
            for name, value in locals_.items():
                if name == "self" or issubclass(type(_owner(value)), torch.nn.Module):
                    self._note(value)
            return compile_frame(code, globals_, locals_, *args, **kwargs)

        return recorded

    def _recording_wraps(self, wrap: Any) -> Callable[..., object]:
        def recorded(context: Any, fn: Any) -> object:
            # torch puts a new function around each of its own modules.
            self._note(inspect.unwrap(fn))
            return wrap(context, fn)

        return recorded

    def _note(self, model: object) -> None:
        self.models[id(_owner(model))] = _owner(model)


def _owner(value: object) -> object:
    return value.__self__ if type(value) is MethodType else value


def _stop(*_: object) -> NoReturn:
    raise _StopError
