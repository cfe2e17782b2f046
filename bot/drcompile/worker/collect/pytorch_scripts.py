"""Running scripts in the style of PyTorch's pr_time_benchmarks, unchanged.

A script reveals its benchmarks only by measuring them. So it runs as the main program, and a
patched `collect_all` passes each benchmark to the worker. To take a sample, the base class runs its
own loop, and the worker takes over each call of `_work`.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import re
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import BenchmarkError
from ..patching import replaced
from .decorator import COMPILE_TIME, WHOLE_CALL, Benchmark

BASE = "benchmark_base"
_SWITCHES = {metric: f"enable_{metric}" for metric in (COMPILE_TIME, WHOLE_CALL)}


class _StopScript(BaseException):
    """Raised to stop a script. It passes through any `except Exception` there."""


def is_script(file: str) -> bool:
    """Whether the file is a PyTorch script, rather than one that uses `@benchmark`."""
    if not file.endswith(".py"):
        return False
    with open(file, "rb") as opened:
        source = opened.read()

    def imports(module: str) -> bool:
        return bool(re.search(rf"(?m)^\s*(from|import) +{module}\b".encode(), source))

    beside = os.path.exists(os.path.join(os.path.dirname(file), f"{BASE}.py"))
    return imports(BASE) or (beside and not imports("drcompile"))


def run(file: str, callback: Callable[[Benchmark], bool | None]) -> None:
    """Run a script, and call `callback` on each benchmark until it returns True.

    It is called from inside the script, so whatever `main` has set up is still in force.
    """
    base = _base_class(file)
    if os.path.basename(file) == f"{BASE}.py":
        return
    errors: list[Exception] = []
    own_loop = base.collect_all

    def collect_all(instance: Any) -> Any:
        instance.results = []
        try:
            benchmark = _describe(instance, file, own_loop)
            if not (benchmark and callback(benchmark)):
                return instance
        except Exception as error:
            errors.append(error)
        raise _StopScript

    with tempfile.TemporaryDirectory() as folder, _patched_base_class(base, collect_all):
        results = os.path.join(folder, "results.csv")
        with replaced(sys, "argv", [file, results]), contextlib.suppress(_StopScript):
            _run_as_main(file)
        if errors:
            raise errors[0]
        if os.path.exists(results) and os.path.getsize(results):
            raise BenchmarkError(
                f"{file} writes results that BenchmarkBase.collect_all did not count. "
                "Let that count them, or leave the file out of `suite`."
            )


def _run_as_main(file: str) -> None:
    try:
        runpy.run_path(file, run_name="__main__")
    except SystemExit as exit_request:
        if exit_request.code not in (None, 0):
            raise


def _base_class(file: str) -> Any:
    try:
        module = importlib.import_module(BASE)
    except ModuleNotFoundError as error:
        if error.name != BASE:
            raise
        raise BenchmarkError(f"{file} needs {BASE}.py. Put that in the same folder.") from None
    base = getattr(module, "BenchmarkBase", None)
    if not hasattr(base, "collect_all"):
        raise BenchmarkError(
            f"{module.__file__} has no BenchmarkBase with a collect_all, as PyTorch's has. "
            "Use PyTorch's, or give the file another name."
        )
    return base


@contextlib.contextmanager
def _patched_base_class(base: Any, collect_all: Callable[[Any], Any]) -> Iterator[None]:
    """Patch the base class so that it reports its benchmarks, and prints and writes nothing."""

    def recording(method: Any, name: str) -> Any:
        def wrapper(instance: Any, *args: Any, **kwargs: Any) -> Any:
            vars(instance)[f"_drcompile_{name}"] = (*args, *kwargs.values(), True)[0]
            return method(instance, *args, **kwargs)

        return wrapper

    patches = {"collect_all": collect_all, "append_results": _append, "print": _do_nothing}
    # Record the calls of the public methods, since base classes store their effect differently.
    for name in (*_SWITCHES.values(), "with_iterations"):
        patches[name] = recording(getattr(base, name, None), name)
    with contextlib.ExitStack() as stack:
        for name, patch in patches.items():
            if hasattr(base, name):
                stack.enter_context(replaced(base, name, patch))
        yield


def _do_nothing(instance: Any, *args: Any, **kwargs: Any) -> Any:
    return instance


def _append(instance: Any, path: str, *args: Any, **kwargs: Any) -> Any:
    """Write the results, which exist only if a subclass's `collect_all` bypasses the patch."""
    if results := getattr(instance, "results", None):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{results}\n")
    return instance


def _first_value(instance: Any, *names: str) -> Any:
    """The value of the first name that exists. PyTorch's versions use methods or attributes."""
    for name in names:
        with contextlib.suppress(AttributeError):
            value = getattr(instance, name)
            return value() if callable(value) else value
    return None


def _describe(instance: Any, file: str, own_loop: Callable[[Any], Any]) -> Benchmark | None:
    name, kind = _first_value(instance, "name"), type(instance).__name__
    metrics = [
        m for m, on in _SWITCHES.items() if _first_value(instance, f"_drcompile_{on}", f"_{on}")
    ]
    if not metrics:
        return None
    if not isinstance(name, str) or not name.strip():
        raise BenchmarkError(
            f"{kind} in {file} has no name. Give it a `name` method that returns one."
        )
    if len(metrics) > 1:
        raise BenchmarkError(f"{name} in {file} enables both metrics. Keep one.")
    on_gpu = str(_first_value(instance, "device", "_device")).startswith("cuda")
    cold = _first_value(instance, "_drcompile_with_iterations", "_num_iterations") == 1
    iterations = _Iterations(instance, own_loop)
    work = getattr(instance._work, "__code__", None)
    return Benchmark(
        name=name.strip(),
        metric=metrics[0],
        set_up=iterations.next,
        warm_up=None if cold else iterations.next,
        requires="cuda" if on_gpu or _first_value(instance, "_is_gpu") else None,
        file=file,
        line=work.co_firstlineno if work and work.co_filename == file else 1,
        cold=cold,
        inherits_warm_up=True,
        loop=iterations.loop,
    )


class _Iterations:
    """Runs a script's iterations. PyTorch keeps the lowest of five, so the first is a warm-up."""

    def __init__(self, instance: Any, own_loop: Callable[[Any], Any]) -> None:
        self._instance, self._own_loop = instance, own_loop
        self._work: Callable[[], object] = instance._work
        self._prepare_once = functools.cache(getattr(instance, "_prepare_once", lambda: None))

    def next(self) -> Callable[[], object]:
        """Prepare an iteration without the base class's loop, and return its call."""
        self._prepare_once()
        self._instance._prepare()
        return self._work

    def loop(self, take: Callable[[Callable[[], object]], None]) -> None:
        """Run the base class's loop again and again, with `take` in the place of `_work`."""
        calls = 0

        def work() -> None:
            nonlocal calls
            calls += 1
            take(self._work)

        with contextlib.ExitStack() as stack:
            stack.enter_context(replaced(self._instance, "_work", work))
            if hasattr(self._instance, "_prepare_once"):
                stack.enter_context(replaced(self._instance, "_prepare_once", self._prepare_once))
            if "torch._dynamo" in sys.modules:
                from .. import torch_adapter

                stack.enter_context(torch_adapter.own_counters_disabled())
            before = -1
            while calls > before:
                before = calls
                try:
                    self._own_loop(self._instance)
                except Exception:
                    if calls:
                        raise
        # The loop never reached `_work`, as happens if it requires a hardware counter.
        while True:
            take(self.next())
