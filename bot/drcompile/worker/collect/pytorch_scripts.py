"""Scripts in the style of PyTorch's pr_time_benchmarks, run as they are.

A script names its benchmarks only by measuring them. So it runs as the main program, and
`collect_all` hands each one to us. To sample one, we let the base class run its own loop, and take
over each call of `_work`.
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


class _Leave(BaseException):
    """Passes through a script's `except Exception`."""


def is_script(file: str) -> bool:
    if not file.endswith(".py"):
        return False
    with open(file, "rb") as opened:
        source = opened.read()

    def imports(module: str) -> bool:
        return bool(re.search(rf"(?m)^\s*(from|import) +{module}\b".encode(), source))

    beside = os.path.exists(os.path.join(os.path.dirname(file), f"{BASE}.py"))
    return imports(BASE) or (beside and not imports("drcompile"))


def run(file: str, meet: Callable[[Benchmark], bool | None]) -> None:
    """Call `meet` on each benchmark until it returns True.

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
            if not (benchmark and meet(benchmark)):
                return instance
        except Exception as error:
            errors.append(error)
        raise _Leave

    with tempfile.TemporaryDirectory() as folder, _standing_in(base, collect_all):
        results = os.path.join(folder, "results.csv")
        with replaced(sys, "argv", [file, results]), contextlib.suppress(_Leave):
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
    except SystemExit as ending:
        if ending.code not in (None, 0):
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
def _standing_in(base: Any, collect_all: Callable[[Any], Any]) -> Iterator[None]:
    def noting(method: Any, note: str) -> Any:
        def noted(instance: Any, *args: Any, **kwargs: Any) -> Any:
            vars(instance)[f"_drcompile_{note}"] = (*args, *kwargs.values(), True)[0]
            return method(instance, *args, **kwargs)

        return noted

    stand_ins = {"collect_all": collect_all, "append_results": _append, "print": _nothing}
    # The methods are the public face. How a base class stores their effect is its own affair.
    for name in (*_SWITCHES.values(), "with_iterations"):
        stand_ins[name] = noting(getattr(base, name, None), name)
    with contextlib.ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            if hasattr(base, name):
                stack.enter_context(replaced(base, name, stand_in))
        yield


def _nothing(instance: Any, *args: Any, **kwargs: Any) -> Any:
    return instance


def _append(instance: Any, path: str, *args: Any, **kwargs: Any) -> Any:
    """There are results only if a subclass has a `collect_all` that goes round ours."""
    if results := getattr(instance, "results", None):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{results}\n")
    return instance


def _ask(instance: Any, *names: str) -> Any:
    """The first that is there. Versions differ on what is a method and what an attribute."""
    for name in names:
        with contextlib.suppress(AttributeError):
            value = getattr(instance, name)
            return value() if callable(value) else value
    return None


def _describe(instance: Any, file: str, own_loop: Callable[[Any], Any]) -> Benchmark | None:
    name, kind = _ask(instance, "name"), type(instance).__name__
    metrics = [m for m, on in _SWITCHES.items() if _ask(instance, f"_drcompile_{on}", f"_{on}")]
    if not metrics:
        return None
    if not isinstance(name, str) or not name.strip():
        raise BenchmarkError(
            f"{kind} in {file} has no name. Give it a `name` method that returns one."
        )
    if len(metrics) > 1:
        raise BenchmarkError(f"{name} in {file} enables both metrics. Keep one.")
    on_gpu = str(_ask(instance, "device", "_device")).startswith("cuda")
    cold = _ask(instance, "_drcompile_with_iterations", "_num_iterations") == 1
    iterations = _Iterations(instance, own_loop)
    work = getattr(instance._work, "__code__", None)
    return Benchmark(
        name=name.strip(),
        metric=metrics[0],
        set_up=iterations.next,
        warm_up=None if cold else iterations.next,
        requires="cuda" if on_gpu or _ask(instance, "_is_gpu") else None,
        file=file,
        line=work.co_firstlineno if work and work.co_filename == file else 1,
        inherits_warm_up=True,
        loop=iterations.loop,
    )


class _Iterations:
    """PyTorch records the least of five in one process, which is any but the first."""

    def __init__(self, instance: Any, own_loop: Callable[[Any], Any]) -> None:
        self._instance, self._own_loop = instance, own_loop
        self._work: Callable[[], object] = instance._work
        self._prepare_once = functools.cache(getattr(instance, "_prepare_once", lambda: None))

    def next(self) -> Callable[[], object]:
        """Prepare an iteration as the plainest base class would."""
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

                stack.enter_context(torch_adapter.own_counters_idle())
            before = -1
            while calls > before:
                before = calls
                try:
                    self._own_loop(self._instance)
                except Exception:
                    if calls:
                        raise
        # The loop never got as far as `_work`, as one that insists on a hardware counter does not.
        while True:
            take(self.next())
