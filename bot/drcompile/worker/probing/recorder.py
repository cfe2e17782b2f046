"""Recording the code that a process runs, traces or inspects, from its start to its last sample."""

from __future__ import annotations

import contextlib
import cProfile
import functools
import inspect
import os
import sys
import threading
import typing
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from ..errors import WORKER_FOLDER
from ..sampling.cold_imports import once_imported
from .dynamo_tracing import is_tracing_step, never_trace, watch_tracing
from .file_access import FileAccess
from .name_uses import name_uses
from .other_libraries import library_that_lists_names, named_files
from .unseen_work import UnseenWork

if TYPE_CHECKING:
    from ..protocol import ProbeOptions, Trace

MODULE = 0
"""The line number that stands for a module's top-level code."""
_ATTRIBUTES = {"__code__", "__defaults__", "__kwdefaults__"}
# In `inspect`, these take only the parameters from a code object, or whether it is a generator.
_SIGNATURE_READERS = {"_signature_from_function", "_has_code_flag"}


class Recorder:
    """Records one process and its forks. It cannot be stopped, since audit hooks are permanent."""

    def __init__(self, options: ProbeOptions) -> None:
        self._options = options
        self._files, self._unseen = FileAccess(options["paths"]), UnseenWork()
        self._before_call, self._in_call, self._after_call = _profiler(), _profiler(), _profiler()
        # By id, since code objects from two files can be equal.
        self._traced: dict[int, CodeType] = {}
        self._inspected: dict[int, CodeType] = {}
        self._signatures: dict[int, CodeType] = {}
        self._in_threads: dict[int, CodeType] = {}
        self._hooked_by_end_of_call: list[CodeType] = []
        self._fetching = threading.local()
        self._can_trace = True
        self._own_functions: list[Callable[..., object]] = [self._on_thread_event]
        self._hooks = contextlib.ExitStack()

    def start(self) -> None:
        """Install the hooks. Call this before any of the project's code is imported."""
        self._files.start()
        self._record_source_reads()
        self._record_annotation_reads(typing, "get_type_hints")
        self._record_annotation_reads(inspect, "get_annotations")
        self._hooks.enter_context(once_imported("torch._dynamo", self._hook_dynamo))
        threading.setprofile(self._on_thread_event)
        handlers = {"object.__getattr__": self._on_attribute}
        handlers |= self._files.handlers() | self._unseen.handlers()

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        self._own_functions += [audit, *handlers.values(), *self._files.functions()]
        sys.addaudithook(audit)
        self._before_call.enable()

    def prepare_forks(self) -> None:
        """Call this once before forking, if the project's code has run."""
        self._unseen.note_children()

    def record_call(self, call: Callable[[], object]) -> object:
        """Make the measured call, and record it apart from the rest."""
        self._before_call.disable()
        self._in_call.enable()
        try:
            return call()
        finally:
            self._in_call.disable()
            hooked = self._traced | self._inspected | self._in_threads
            self._hooked_by_end_of_call = list(hooked.values())
            self._after_call.enable()

    def blocks_kept(self) -> int:
        """The memory blocks that recording the measured call holds, one for each function."""
        return len(self._in_call.getstats())

    def result(self, children: int) -> Trace:
        """Describe what was recorded. `children` is how many child processes the call had."""
        self._after_call.disable()
        in_call = list(_calls(self._in_call))
        codes = [code for code, _ in (*_calls(self._before_call), *in_call)]
        early = {_place(code) for code in (*codes, *self._hooked_by_end_of_call)}
        codes += [code for code, _ in _calls(self._after_call)]
        codes += [*self._traced.values(), *self._in_threads.copy().values()]
        inspected = list(self._inspected.copy().values())
        unseen = self._unseen.describe(codes, children)
        if not self._can_trace:
            unseen = "this torch does not tell which functions Dynamo traces"
        steps = None
        if "torch._dynamo" in sys.modules:
            steps = sum(calls for code, calls in in_call if is_tracing_step(code))
        modules = (code for code, _ in in_call if code.co_name == "<module>")
        files = self._files.result()
        files["tested"] += named_files(codes, self._options["one_sided"])
        return {
            "ran": self._lines(codes),
            "inspected": self._lines(inspected),
            "only_later": self._lines(c for c in codes + inspected if _place(c) not in early),
            "signatures": self._lines(self._signatures.copy().values()),
            "imported_in_call": list(self._lines(modules)),
            "uses": name_uses(codes, set(self._options["names"])),
            "lists_names": library_that_lists_names(codes),
            "calls": sum(
                n for code, n in in_call if not code.co_filename.startswith(WORKER_FOLDER)
            ),
            "traced_steps": steps,
            "standard_modules": sorted(
                name for name in [*sys.modules] if name.partition(".")[0] in sys.stdlib_module_names
            ),
            "unseen": unseen,
            **files,
        }

    def _lines(self, codes: Iterable[CodeType]) -> dict[str, list[tuple[int, str]]]:
        """Give the first line and the name of the code in each of the side's files."""
        by_name: dict[str, set[tuple[int, str]]] = {}
        for code in codes:
            line = MODULE if code.co_name == "<module>" else code.co_firstlineno
            by_name.setdefault(code.co_filename, set()).add((line, code.co_name))
        by_file: dict[str, list[tuple[int, str]]] = {}
        for name, lines in by_name.items():
            file = name if name.startswith("<") else self._files.real_path(name)
            if file.startswith(self._options["folder"] + os.sep):
                by_file.setdefault(file, []).extend(lines)
        return by_file

    def _on_thread_event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call":
            code = frame.f_code
            self._in_threads[id(code)] = code

    def _on_attribute(self, owner: object, name: str) -> None:
        """Note a function whose defaults or code are fetched, as by Numba and TorchScript."""
        if name not in _ATTRIBUTES or type(owner) is not FunctionType or vars(self._fetching):
            return
        self._fetching.busy = True
        try:
            code = owner.__code__
            for_signature = (
                name != "__code__" or sys._getframe(2).f_code.co_name in _SIGNATURE_READERS
            )
            (self._signatures if for_signature else self._inspected)[id(code)] = code
        finally:
            del self._fetching.busy

    def _record_source_reads(self) -> None:
        """Take asking for source code as reading its file.

        torch only compiles or quotes a function's source, so then just that function is inspected.
        """
        find_source = inspect.findsource

        def recorded(owner: Any) -> Any:
            caller = sys._getframe(1)
            while caller.f_back and caller.f_globals is vars(inspect):
                caller = caller.f_back
            by_torch = caller.f_globals.get("__name__", "").startswith("torch.")
            if inspect.isclass(owner) or inspect.ismodule(owner) or not by_torch:
                self._files.note_read(inspect.getfile(owner))
            return find_source(owner)

        vars(inspect)["findsource"] = recorded

    def _record_annotation_reads(self, module: ModuleType, name: str) -> None:
        """Wrap a function that reads annotations, since that raises no audit event."""
        original = getattr(module, name)

        @functools.wraps(original)
        def recorded(obj: Any, *args: Any, **kwargs: Any) -> Any:
            function = obj.__func__ if type(obj) is MethodType else obj
            self._on_attribute(function, "__defaults__")
            return original(obj, *args, **kwargs)

        setattr(module, name, recorded)
        self._own_functions.append(recorded)

    def _hook_dynamo(self, dynamo: object) -> None:
        def on_trace(code: CodeType) -> None:
            self._traced[id(code)] = code

        self._can_trace = watch_tracing(dynamo, on_trace)
        # These run in the middle of compiled code, where Dynamo would compile them too.
        never_trace(dynamo, self._own_functions)


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_filename, code.co_firstlineno


def _profiler() -> cProfile.Profile:
    return cProfile.Profile(subcalls=False, builtins=False)


def _calls(profiler: cProfile.Profile) -> Iterator[tuple[CodeType, int]]:
    return ((e.code, e.callcount) for e in profiler.getstats() if isinstance(e.code, CodeType))
