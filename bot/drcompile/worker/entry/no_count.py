"""Running each benchmark once in this process, with no counter, fork or timeout.

This must also work outside Linux. The benchmarks keep the terminal, so that a debugger can use it.
Results are appended to a file one line at a time, so that they survive a crash.
"""

from __future__ import annotations

import bdb
import contextlib
import faulthandler
import gc
import json
import os
import sys
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..collect import loader, pytest_suite
from ..collect.decorator import Benchmark
from ..collect.names import matches
from ..errors import WORKER_FOLDER, BenchmarkError, UnsupportedEnvironment, describe
from ..sampling import sample

if TYPE_CHECKING:
    from ..protocol import NoCountEvent, NoCountOutcome, NoCountRequest

_INTERRUPTS = (KeyboardInterrupt, bdb.BdbQuit)


def main(request_file: str) -> None:
    """Run the benchmarks that the request in this file selects."""
    with open(request_file, encoding="utf-8") as file:
        request: NoCountRequest = json.load(file)
    faulthandler.enable(all_threads=False)
    sys.dont_write_bytecode = True  # This is the user's own working tree.
    sys.path[:0] = request["path_prepend"]
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([*request["path_prepend"], *inherited])
    runner = _Runner(request)
    try:
        for path in request["files"]:
            runner.run_file(path)
        for arguments in request["pytest"]:
            runner.run_tests(arguments)
    except _INTERRUPTS:
        runner.record({"stopped": True})
    except UnsupportedEnvironment as error:
        runner.record({"fatal": str(error)})


class _Runner:
    """Runs benchmarks, and records each step as an event that measure/no_count.py reads."""

    def __init__(self, request: NoCountRequest) -> None:
        self._request = request
        self._count = 0

    def record(self, event: NoCountEvent) -> None:
        with open(self._request["results"], "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def run_file(self, file: str) -> None:
        with self._attempt(file), _isolated_helpers(file):
            loader.for_each_benchmark(file, self._run_benchmark)

    def run_tests(self, arguments: list[str]) -> None:
        with self._attempt(arguments[0]):
            pytest_suite.for_each_benchmark(arguments, self._run_benchmark, self._is_wanted)

    def _is_wanted(self, declared_name: str) -> bool:
        prefix, patterns = self._request["prefix"], self._request["patterns"]
        name, environments = prefix + declared_name, [prefix[:-1]] if prefix else []
        return not patterns or any(matches(name, pattern, environments) for pattern in patterns)

    def _run_benchmark(self, benchmark: Benchmark) -> None:
        name = self._request["prefix"] + benchmark.name
        self.record({"declared": {"name": name, "file": benchmark.file, "line": benchmark.line}})
        if not self._is_wanted(benchmark.name):
            return
        with self._attempt(name):
            if reason := loader.skip_reason(benchmark):
                self.record({"result": {"name": name, "skipped": reason}})
                return
            print(f"Running {name}", file=sys.stderr, flush=True)
            self._count += 1
            folder = os.path.join(self._request["folder"], str(self._count))
            try:
                observation = sample.run_uncounted(benchmark, folder)
            finally:
                gc.enable()
            result: NoCountOutcome = {
                "name": name,
                "work": observation["work"],
                "sites": observation.get("sites", []),
                "missing_hooks": observation.get("missing_hooks", []),
            }
            self.record({"result": result})

    @contextlib.contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        self.record({"began": name})
        try:
            yield
        except (*_INTERRUPTS, UnsupportedEnvironment):
            raise
        except (Exception, SystemExit) as error:
            if not isinstance(error, BenchmarkError):
                _print_traceback(error)
            self.record({"result": {"name": name, "error": describe(error)}})
        self.record({"ended": name})


def _print_traceback(error: BaseException) -> None:
    """Print the traceback, from the first frame of the user's code."""
    trace = error.__traceback__
    worker_files = (WORKER_FOLDER, "<frozen", contextlib.__file__)
    while trace and trace.tb_frame.f_code.co_filename.startswith(worker_files):
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)


@contextlib.contextmanager
def _isolated_helpers(file: str) -> Iterator[None]:
    """Unload a file's helper modules afterwards, since another folder may use the same names."""
    folder, before = os.path.dirname(file), set(sys.modules)
    on_import_path = folder in sys.path
    try:
        yield
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
        for name in () if on_import_path else set(sys.modules) - before:
            origin = "." not in name and getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(origin, str) and os.path.dirname(origin) == folder:
                del sys.modules[name]
