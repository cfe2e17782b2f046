"""Calling a benchmark again after its measured call, to see whether it ever stops compiling."""

from __future__ import annotations

import contextlib
import signal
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
# At its limit Dynamo gives up compiling, which would look as if it had settled.
_NO_LIMIT = {"recompile_limit": 10_000, "accumulated_recompile_limit": 10_000}


class _StopError(BaseException):
    """Ends a call that can show nothing. It passes through any `except Exception`."""


def repeat(call: Callable[[], object], first: Observation, seconds: float) -> Repeats | None:
    """Make a second, third and fourth call. The first took `seconds`.

    Returns None if the calls say nothing about a model that is called repeatedly: one fails or
    hangs, or each resets Dynamo, exports, or makes a new model.
    """
    if not first["work"].get("graphs"):
        return {"compiles": 0, "sites": []}
    if torch_adapter.EXPORT_HOOK in first.get("used_hooks", ()):
        return None
    limit = 5 + 3 * seconds
    with contextlib.suppress(BaseException), torch._dynamo.config.patch(_NO_LIMIT):
        # The second call may compile for good reason, such as a size that turns dynamic.
        _Call(call, limit)
        third = _Call(call, limit)
        if not third.compiles:
            return {"compiles": 0, "sites": []}
        fourth = _Call(call, limit)
        if fourth.models.keys() <= third.models.keys():
            return {"compiles": fourth.compiles, "sites": fourth.sites}
    return None


class _Call:
    """Makes one call, and records what it compiled."""

    def __init__(self, call: Callable[[], object], seconds: float) -> None:
        self.compiles = 0
        self.models: dict[int, object] = {}
        """The modules that the compiled frames were given, by id."""
        observer = torch_adapter.Observer(WHOLE_CALL, Meter(None))
        target = torch_adapter.find_hook(_COMPILE_HOOK) or _stop()
        torch_adapter.never_compile(_stop)
        with (
            replaced(*target, self._recording(getattr(*target))),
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

    def _recording(self, compile_frame: Any) -> Callable[..., object]:
        def recorded(code: Any, globals_: Any, locals_: Any, *args: Any, **kwargs: Any) -> object:
            self.compiles += 1
            for value in locals_.values():
                owner = value.__self__ if type(value) is MethodType else value
                if issubclass(type(owner), torch.nn.Module):
                    self.models[id(owner)] = owner
            return compile_frame(code, globals_, locals_, *args, **kwargs)

        return recorded


def _stop(*_: object) -> NoReturn:
    raise _StopError
