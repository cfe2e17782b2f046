"""Seeing the functions that Dynamo traces, which never run.

This is apart from torch_adapter.py because it is needed while that is still importing Dynamo.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any


def watch_tracing(dynamo: Any, on_trace: Callable[[CodeType], None]) -> bool:
    """From now on, pass on each function that Dynamo traces. False if this torch lacks the hook."""
    try:
        tracer = dynamo.symbolic_convert.InstructionTranslatorBase
        original = tracer.__init__
        if "f_code" not in original.__code__.co_varnames:
            return False
    except AttributeError:
        return False

    @functools.wraps(original)
    def recorded(self: Any, *args: Any, **kwargs: Any) -> None:
        for value in (*args, *kwargs.values()):
            if type(value) is CodeType:
                on_trace(value)
        original(self, *args, **kwargs)

    tracer.__init__ = recorded
    return True


def never_trace(dynamo: Any, functions: Iterable[Callable[..., object]]) -> None:
    """Tell Dynamo to skip these functions, if it can."""
    if skip_code := getattr(getattr(dynamo, "eval_frame", None), "skip_code", None):
        for function in functions:
            skip_code(function.__code__)


def is_tracing_step(code: CodeType) -> bool:
    """Whether this is the function that Dynamo calls for each bytecode instruction it traces."""
    return code.co_name == "step" and code.co_filename.endswith("_dynamo/symbolic_convert.py")
