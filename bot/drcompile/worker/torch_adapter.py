"""The worker's hooks into torch. Importing this module imports torch and Dynamo."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import torch
import torch._dynamo

from . import source_stacks
from .collect.decorator import COMPILE_TIME, GUARDS
from .errors import BenchmarkError, UncountableBenchmark, UnsupportedEnvironment
from .patching import replaced
from .sampling.cold_imports import once_imported
from .sampling.counter import Meter
from .sites import site
from .source_stacks import SourceStack

if TYPE_CHECKING:
    from .protocol import Site

FRAME_HOOK = "torch._dynamo.utils:_instruction_counter"
FRAME_SWITCH = "torch._dynamo.config:record_compile_time_instruction_count"
EXPORT_HOOK = "torch.export._trace:_export"
BACKWARD_HOOK = "torch._dynamo.callback:callback_handler.install_callbacks"
BACKWARD_SIGNAL = "torch._dynamo.callback:CallbackTrigger.LAZY_BACKWARD"
GUARD_HOOK = "torch._dynamo.guards:profile_guard_manager"
BREAK_HOOK = "torch._dynamo.symbolic_convert:InstructionTranslatorBase.log_graph_break"
RECOMPILE_HOOK = "torch._dynamo.convert_frame:get_and_maybe_log_recompilation_reasons"
OWN_COUNTERS = (
    "torch._C:_instruction_counter.start",
    "torch._C:_instruction_counter.end",
    "torch._dynamo.utils:CompileTimeInstructionCounter.value",
)

INDUCTOR = "torch._inductor.compile_fx"
GUARD_REPEATS = 9


def prepare_fork_server() -> None:
    """Do the imports and first-use work that each fork would otherwise repeat."""
    # Without this, a CUDA build cannot fork after a training warm-up, even with no GPU.
    torch.ones(1, requires_grad=True).sum().backward()
    find_hook(EXPORT_HOOK)
    torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
    _import_inductor()
    reset()


def _import_inductor() -> None:
    """Import Inductor. If that fails, only the benchmarks that use it will fail."""
    try:
        importlib.import_module(INDUCTOR)
    except Exception as error:
        failure = error
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        unfinished = {f.f_globals.get("__name__") for f in frames if f.f_code.co_name == "<module>"}

        # A second try would run half-imported modules again, and fail on something else.
        def find_spec(name: str, *_: object) -> None:
            if name in unfinished:
                raise failure

        sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def reset() -> None:
    """Forget what was compiled, as PyTorch's own benchmarks do between iterations."""
    torch._dynamo.reset()
    inductor = sys.modules.get("torch._inductor.utils")
    for name in ("clear_caches", "clear_inductor_caches"):
        if hasattr(inductor, name):
            getattr(inductor, name)()
            return


def await_compile_workers() -> None:
    """Wait for Inductor's compile workers. Until they are ready, it compiles in this process."""
    inductor = sys.modules.get("torch._inductor.async_compile")
    if ready := getattr(getattr(inductor, "AsyncCompile", None), "_ready_future", None):
        ready.result()


@contextlib.contextmanager
def own_counters_disabled() -> Iterator[None]:
    """Stub out PyTorch's counter, so that its loop runs without one. It rejects a count of 0."""
    with contextlib.ExitStack() as stack:
        for hook in OWN_COUNTERS:
            if target := find_hook(hook):
                stack.enter_context(replaced(*target, lambda *_: 1))
        yield


def never_compile(*functions: Any) -> None:
    """Tell Dynamo to skip these functions."""
    for function in functions:
        if hasattr(function, "__code__"):
            torch._dynamo.eval_frame.skip_code(function.__code__)


def find_hook(hook: str) -> tuple[Any, str] | None:
    """The object that holds a hook and the hook's name, or None if this torch lacks it."""
    module, _, path = hook.partition(":")
    *owners, name = path.split(".")
    try:
        owner = importlib.import_module(module)
        for attribute in owners:
            owner = getattr(owner, attribute)
    except (ImportError, AttributeError):
        return None
    return (owner, name) if hasattr(owner, name) else None


def _dotted(hook: str) -> str:
    return hook.replace(":", ".")


class Observer:
    """Watches one call: counts what the metric covers, and records the work that Dynamo did."""

    def __init__(self, metric: str, meter: Meter) -> None:
        self.metric = metric
        self.meter = meter
        self.work: dict[str, int] = {}
        self._sites: list[tuple[str, object, object, SourceStack]] = []
        self.guard_latency_us: float | None = None
        self.used_hooks: set[str] = set()
        self.missing_hooks: list[str] = []
        self._failed_guard = False

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Install the hooks for the length of the block."""
        stats = torch._dynamo.utils.counters["stats"]
        graphs, nodes = stats["unique_graphs"], stats["calls_captured"]
        with contextlib.ExitStack() as self._stack:
            if self.metric == COMPILE_TIME:
                self._require(FRAME_SWITCH, lambda _: True)
                self._require(FRAME_HOOK, self._frame_counter)
                self._hook_on_import(EXPORT_HOOK, self._export)
                if find_hook(BACKWARD_SIGNAL):
                    self._hook(BACKWARD_HOOK, self._lazy_backward)
                else:
                    self.missing_hooks.append(BACKWARD_SIGNAL)
            elif self.metric == GUARDS:
                self._require(GUARD_HOOK, self._guards)
            if self._hook(BREAK_HOOK, self._graph_break):
                self.work["graph_breaks"] = 0
            if self._hook(RECOMPILE_HOOK, self._recompile):
                self.work["recompiles"] = 0
            yield
        stats = torch._dynamo.utils.counters["stats"]
        self.work["graphs"] = max(0, stats["unique_graphs"] - graphs)
        self.work["graph_nodes"] = max(0, stats["calls_captured"] - nodes)

    def check(self) -> None:
        """Raise if the count would be plausible but meaningless."""
        if self._failed_guard:
            raise BenchmarkError(
                "A guard failed on the inputs it was built for, so it stopped early."
            )
        compiled = self.work["graphs"] or self.used_hooks & {EXPORT_HOOK, BACKWARD_HOOK}
        if self.metric not in (COMPILE_TIME, GUARDS) or (compiled and self.meter.regions):
            return
        lacks = "".join(f" This torch lacks {_dotted(hook)}." for hook in self.missing_hooks)
        if compiled:
            hook = _dotted(GUARD_HOOK if self.metric == GUARDS else FRAME_HOOK)
            raise UncountableBenchmark(
                f"It compiled, but torch {torch.__version__} never called {hook}, so nothing was "
                f'counted.{lacks} To count the whole call, use metric="instruction_count".'
            )
        raise BenchmarkError(
            f"It compiled nothing.{lacks} The function it returns must call a compiled model "
            'for the first time. To count a plain call, use metric="instruction_count".'
        )

    def _hook(self, hook: str, wrap: Callable[[Any], Any]) -> bool:
        target = find_hook(hook)
        if target:
            self._stack.enter_context(replaced(*target, wrap(getattr(*target))))
        else:
            self.missing_hooks.append(hook)
        return target is not None

    def _hook_on_import(self, hook: str, wrap: Callable[[Any], Any]) -> None:
        """Hook a module once it is imported. Importing it now would lower a cold count."""
        module = hook.partition(":")[0]
        if module in sys.modules or importlib.util.find_spec(module):
            self._stack.enter_context(once_imported(module, lambda _: self._hook(hook, wrap)))
        else:
            self.missing_hooks.append(hook)

    def _require(self, hook: str, wrap: Callable[[Any], Any]) -> None:
        if not self._hook(hook, wrap):
            raise UnsupportedEnvironment(
                f"torch {torch.__version__} lacks {_dotted(hook)}, which {self.metric} "
                'needs. Use torch 2.9 or later, or metric="instruction_count".'
            )

    def _frame_counter(self, _: Any) -> Any:
        def end(_: object) -> int:
            self.meter.stop()
            return 0

        return SimpleNamespace(start=self.meter.start, end=end)

    def _export(self, export: Any) -> Any:
        def metered(*args: Any, **kwargs: Any) -> Any:
            self.used_hooks.add(EXPORT_HOOK)
            with self.meter:
                return export(*args, **kwargs)

        return metered

    def _lazy_backward(self, install: Any) -> Any:
        @contextlib.contextmanager
        def metered(*args: Any) -> Iterator[None]:
            self.used_hooks.update((BACKWARD_HOOK, BACKWARD_SIGNAL))
            with install(*args), self.meter:
                yield

        def choose(*args: Any) -> Any:
            lazy = args and getattr(args[0], "name", None) == "LAZY_BACKWARD"
            return metered(*args) if lazy else install(*args)

        return choose

    def _guards(self, profile: Any) -> Any:
        """Count each frame's new guards where Dynamo times them, on the frame's real inputs."""
        read = self.meter.read

        def cost(check: Callable[[Any], bool], scope: Any) -> int:
            before = read()
            passed = check(scope)
            spent = read() - before
            self._failed_guard |= not passed
            return spent

        def counted(root: Any, scope: Any, *rest: Any) -> Any:
            overhead = min(cost(bool, True) for _ in range(GUARD_REPEATS))
            warm = min(cost(root.check, scope) for _ in range(GUARD_REPEATS))
            self.meter.total += warm - overhead
            self.meter.regions += 1
            self.meter.replay(root.check, scope, warm - overhead)
            latency = profile(root, scope, *rest)
            self.guard_latency_us = (self.guard_latency_us or 0) + latency
            return latency

        return counted

    def _graph_break(self, log: Any) -> Any:
        def recorded(tracer: Any, *args: Any, **kwargs: Any) -> Any:
            given = [*args, *kwargs.values()]
            error = next((value for value in given if isinstance(value, BaseException)), None)
            if not getattr(error, "logged", False):
                reason = getattr(error, "gb_type", None) or kwargs.get("reason") or error
                stack = source_stacks.of_summary(getattr(error, "real_stack", None))
                message = getattr(error, "msg", reason)
                self._record(
                    "graph_breaks", reason, message, stack or source_stacks.of_tracer(tracer)
                )
            return log(tracer, *args, **kwargs)

        return recorded

    def _recompile(self, find_reasons: Any) -> Any:
        def recorded(entries: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
            reasons = find_reasons(entries, frame, *args, **kwargs)
            reason, code = reasons[0] if reasons else "A guard failed", frame.f_code
            start = code.co_filename, code.co_firstlineno, code.co_name
            self._record("recompiles", reason, reason, (start,))
            return reasons

        return recorded

    def _record(self, kind: str, reason: object, message: object, stack: SourceStack) -> None:
        self.work[kind] += 1
        self._sites.append((kind, reason, message, stack))

    def distinct_sites(self, limit: int = 100) -> list[Site]:
        """The graph breaks and recompiles, without repeats. It reads files, so count first."""
        found = (site(kind, str(why), str(text), stack) for kind, why, text, stack in self._sites)
        distinct = {(each["kind"], each["reason"], *each["stack"]): each for each in found}
        return list(distinct.values())[:limit]
