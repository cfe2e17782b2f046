"""Importing a benchmark file, and saying what it declares."""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import BenchmarkError
from ..patching import replaced
from ..sampling.seeds import pin_seeds
from . import decorator, pytorch_scripts
from .decorator import WHOLE_CALL, Benchmark

if TYPE_CHECKING:
    from ..protocol import CollectedFile


def for_each_benchmark(file: str, meet: Callable[[Benchmark], bool | None]) -> None:
    """Call `meet` on each of the file's benchmarks, where it can run, until that returns True."""
    provide_api()
    # As for a script, helpers beside the file can be imported by their bare names.
    sys.path.insert(0, os.path.dirname(file))
    if pytorch_scripts.is_script(file):
        pin_seeds()
        pytorch_scripts.run(file, meet)
    else:
        any(meet(each) for each in _import(file))


def load(file: str) -> list[Benchmark]:
    """To run them, use `visit` or `use`: a script may have cleaned up by the time this returns."""
    found: list[Benchmark] = []
    for_each_benchmark(file, found.append)
    return found


def _import(file: str) -> list[Benchmark]:
    folder, name = os.path.dirname(file), _module_name(file)
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise BenchmarkError(f"{file} is not a Python file. Narrow the pattern in `suite` to *.py.")
    # Dynamo finds a function's globals by importing its module's name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    pin_seeds()
    already = len(decorator.declared)
    spec.loader.exec_module(module)
    declared = decorator.declared[already:]
    # One that a helper or a sibling declares belongs to that file.
    return [each for each in declared if each.file == file or os.path.dirname(each.file) != folder]


def with_benchmark(file: str, name: str, action: Callable[[Benchmark], None]) -> None:
    met = False

    def meet(each: Benchmark) -> bool:
        nonlocal met
        if met := each.name == name:
            action(each)
        return met

    for_each_benchmark(file, meet)
    if not met:
        raise BenchmarkError(f"{file} declares no benchmark {name} on this side.")


def describe_file(file: str) -> CollectedFile:
    """What the driver needs to plan. It works even if torch was imported before."""
    imports = builtins.__import__
    asked: set[str] = set()

    def noting(name: str, *args: Any, **kwargs: Any) -> types.ModuleType:
        asked.add(name.partition(".")[0])
        return imports(name, *args, **kwargs)

    with replaced(builtins, "__import__", noting):
        benchmarks = load(file)
    return {
        "benchmarks": [
            {
                "name": each.name,
                "metric": each.metric,
                "line": each.line,
                "cost": each.cost,
                "torch": "torch" in asked or each.metric != WHOLE_CALL,
                "cold": each.warm_up is None,
                "gpu": each.requires == "cuda",
                "skipped": skip_reason(each),
            }
            for each in benchmarks
        ],
        "declared_in": [each.file for each in benchmarks],
        "torch": "torch" in sys.modules,
    }


def skip_reason(benchmark: Benchmark) -> str | None:
    if benchmark.requires != "cuda":
        return None
    from .. import torch_adapter

    return None if torch_adapter.has_gpu() else "It needs a CUDA GPU, and torch finds none here."


def provide_api() -> None:
    """Make `from drcompile import benchmark` work, and reach this worker's own list."""
    try:
        api = importlib.import_module("drcompile")
    except ImportError:
        api = sys.modules["drcompile"] = types.ModuleType("drcompile")
    vars(api)["benchmark"] = decorator.benchmark


def _module_name(file: str) -> str:
    """Dotted if the file is in a package on the import path, so that relative imports work."""
    folder, stem = os.path.split(os.path.splitext(file)[0])
    parts = [f"_benchmark_{stem}".replace(".", "_")]
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        parts.insert(0, package)
    if len(parts) > 1 and folder in sys.path:
        importlib.import_module(".".join(parts[:-1]))
        return ".".join(parts)
    return parts[-1]
