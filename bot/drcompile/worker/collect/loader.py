"""Importing a benchmark file, and finding the benchmarks that it declares."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import BenchmarkError
from ..patching import replaced
from ..sampling.seeds import pin_seeds
from . import decorator, pytest_suite, pytorch_scripts
from .decorator import WHOLE_CALL, Benchmark

if TYPE_CHECKING:
    from ..protocol import CollectedFile


def for_each_benchmark(file: str, callback: Callable[[Benchmark], bool | None]) -> None:
    """Call `callback` on each benchmark, at a point where it can run, until it returns True."""
    provide_api()
    # As for a script, helpers beside the file can be imported by their bare names.
    sys.path.insert(0, os.path.dirname(file))
    if pytorch_scripts.is_script(file):
        pin_seeds()
        pytorch_scripts.run(file, callback)
    else:
        any(callback(benchmark) for benchmark in _import(file))


def load(file: str) -> list[Benchmark]:
    """List a file's benchmarks.

    To run one, use `with_benchmark`: a PyTorch script may have cleaned up when this returns.
    """
    benchmarks: list[Benchmark] = []
    for_each_benchmark(file, benchmarks.append)
    return benchmarks


def _import(file: str) -> list[Benchmark]:
    folder, name = os.path.dirname(file), _module_name(file)
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise BenchmarkError(f"{file} is not a Python file. Narrow the pattern in `suite` to *.py.")
    # Dynamo finds a function's globals by importing its module's name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    pin_seeds()
    earlier = len(decorator.declared)
    spec.loader.exec_module(module)
    declared = decorator.declared[earlier:]
    # A benchmark that another file in the folder declares belongs to that file.
    return [b for b in declared if b.file == file or os.path.dirname(b.file) != folder]


def with_benchmark(
    file: str, choose_name: Callable[[], str], action: Callable[[Benchmark], None]
) -> None:
    """Import a file, choose a benchmark, and call `action` on it at a point where it can run."""
    matched, name = False, functools.cache(choose_name)

    def run_if_named(benchmark: Benchmark) -> bool:
        nonlocal matched
        if matched := benchmark.name == name():
            action(benchmark)
        return matched

    for_each_benchmark(file, run_if_named)
    if not matched:
        raise BenchmarkError(f"{file} declares no benchmark {name()} on this side.")


def describe_file(file: str, pytest_arguments: Sequence[str] = ()) -> CollectedFile:
    """Import a file, and describe its benchmarks for the driver."""
    # Record import statements, since the fork server may have loaded torch earlier.
    real_import = builtins.__import__
    imported: set[str] = set()

    def recording_import(name: str, *args: Any, **kwargs: Any) -> types.ModuleType:
        __tracebackhide__ = True  # From pytest's tracebacks.
        imported.add(name.partition(".")[0])
        return real_import(name, *args, **kwargs)

    benchmarks: list[Benchmark] = []
    inputs = None
    with replaced(builtins, "__import__", recording_import):
        if pytest_arguments:
            inputs = pytest_suite.for_each_benchmark(pytest_arguments, benchmarks.append)
        else:
            benchmarks = load(file)
    return {
        "benchmarks": [
            {
                "name": benchmark.name,
                "metric": benchmark.metric,
                "line": benchmark.line,
                "cost": benchmark.cost,
                "torch": "torch" in imported or benchmark.metric != WHOLE_CALL,
                "cold": benchmark.cold,
                "restart": benchmark.restart,
                "size": benchmark.size,
                "gpu": benchmark.requires == "cuda",
                "skipped": skip_reason(benchmark),
                "unproven": benchmark.unproven,
            }
            for benchmark in benchmarks
        ],
        "declared_in": [benchmark.file for benchmark in benchmarks],
        "torch": "torch" in sys.modules,
        "pytest": inputs,
    }


def skip_reason(benchmark: Benchmark) -> str | None:
    """Why the benchmark cannot run on this machine, or None if it can."""
    if benchmark.skipped or benchmark.requires != "cuda":
        return benchmark.skipped
    from .. import torch_adapter

    return None if torch_adapter.has_gpu() else "It needs a CUDA GPU, and torch finds none here."


def provide_api() -> None:
    """Make `from drcompile import benchmark` import this worker's decorator."""
    try:
        api = importlib.import_module("drcompile")
    except ImportError:
        api = sys.modules["drcompile"] = types.ModuleType("drcompile")
    vars(api)["benchmark"] = decorator.benchmark


def _module_name(file: str) -> str:
    """A module name for the file. It is dotted inside a package, so that relative imports work."""
    folder, stem = os.path.split(os.path.splitext(file)[0])
    parts = [f"_benchmark_{stem}".replace(".", "_")]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    if len(parts) > 1 and folder in sys.path:
        importlib.import_module(".".join(parts[:-1]))
        return ".".join(parts)
    return parts[-1]
