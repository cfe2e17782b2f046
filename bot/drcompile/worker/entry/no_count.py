"""Running benchmarks once each in this very process, with no counter, fork or timeout.

Nothing on this path may need Linux. The terminal is left to the benchmarks, so that a debugger
has it, and the results go to a file, a line at a time, so that they outlive a crash.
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
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from ..collect import loader
from ..collect.decorator import Benchmark
from ..errors import WORKER_FOLDER, BenchmarkError, UnsupportedEnvironment, describe
from ..sampling import sample

if TYPE_CHECKING:
    from ..protocol import NoCountRequest

_STOPS = (KeyboardInterrupt, bdb.BdbQuit)
_SHOWN = ("work", "sites", "missing_hooks")


def main(request_file: str) -> None:
    with open(request_file, encoding="utf-8") as file:
        request: NoCountRequest = json.load(file)
    faulthandler.enable(all_threads=False)
    sys.dont_write_bytecode = True  # This is the user's own working tree.
    sys.path[:0] = request["first"]
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join([*request["first"], *inherited])
    runner = _Runner(request)
    try:
        for path in request["files"]:
            runner.run_file(path)
    except _STOPS:
        runner.record(stopped=True)
    except UnsupportedEnvironment as error:
        runner.record(fatal=str(error))


class _Runner:
    def __init__(self, request: NoCountRequest) -> None:
        self._request = request
        self._count = 0

    def record(self, **event: object) -> None:
        with open(self._request["results"], "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def run_file(self, file: str) -> None:
        with self._attempt(file), _own_helpers(file):
            loader.for_each_benchmark(file, self._meet)

    def _meet(self, benchmark: Benchmark) -> None:
        name = benchmark.name
        self.record(declared={"name": name, "file": benchmark.file, "line": benchmark.line})
        if not _is_wanted(name, self._request["patterns"]):
            return
        with self._attempt(name):
            if reason := loader.skip_reason(benchmark):
                self.record(trial={"name": name, "skipped": reason})
                return
            print(f"Running {name}", file=sys.stderr, flush=True)
            self._count += 1
            folder = os.path.join(self._request["folder"], str(self._count))
            try:
                seen = sample.run_uncounted(benchmark, folder)
            finally:
                gc.enable()
            shown = {key: value for key, value in seen.items() if key in _SHOWN}
            self.record(trial={"name": name, **shown})

    @contextlib.contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        self.record(began=name)
        try:
            yield
        except (*_STOPS, UnsupportedEnvironment):
            raise
        except (Exception, SystemExit) as error:
            if not isinstance(error, BenchmarkError):
                _print_in_full(error)
            self.record(trial={"name": name, "error": describe(error)})
        self.record(ended=name)


def _is_wanted(name: str, patterns: list[str]) -> bool:
    """By the rule of `config.matches`, which the worker cannot import."""
    globs = [pattern.strip().lower() for pattern in patterns] or ["*"]
    return name in patterns or any(fnmatchcase(name.lower(), glob) for glob in globs)


def _print_in_full(error: BaseException) -> None:
    """From the first frame that is the user's."""
    trace = error.__traceback__
    ours = (WORKER_FOLDER, "<frozen", contextlib.__file__)
    while trace and trace.tb_frame.f_code.co_filename.startswith(ours):
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)


@contextlib.contextmanager
def _own_helpers(file: str) -> Iterator[None]:
    """Two folders of benchmarks may each have a helper of one name."""
    folder, before = os.path.dirname(file), set(sys.modules)
    is_root = folder in sys.path
    try:
        yield
    finally:
        if folder in sys.path:
            sys.path.remove(folder)
        for name in () if is_root else set(sys.modules) - before:
            origin = "." not in name and getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(origin, str) and os.path.dirname(origin) == folder:
                del sys.modules[name]
