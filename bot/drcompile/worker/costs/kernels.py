"""The kernels that Inductor generates, and the size of their source.

Inductor's own number of kernels is not used. It includes the attempts that are thrown away, so
better fusion can raise it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..patching import replaced
from ..sampling.cold_imports import once_imported
from .readings import Readings, named_parts


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    numbers: dict[str, float] = {}
    sizes: dict[str, float] = {}
    # On a CPU, one function holds several loop nests, each of which would be a kernel on a GPU.
    loop_nests = 0

    def hook_definitions(module: Any) -> None:
        owner: Any = getattr(module, "PythonWrapperCodegen", None)
        if not (define := getattr(owner, "define_kernel", None)):
            return

        def recorded(self: Any, kernel_name: str, kernel_body: str, *args: Any, **more: Any) -> Any:
            nonlocal loop_nests
            name = kernel_name.rstrip("0123456789").rstrip("_")
            numbers[name] = numbers.get(name, 0) + max(loop_nests, 1)
            sizes[name] = sizes.get(name, 0) + len(kernel_body)
            loop_nests = 0
            return define(self, kernel_name, kernel_body, *args, **more)

        stack.enter_context(replaced(owner, "define_kernel", recorded))

    def hook_loop_nests(module: Any) -> None:
        owner: Any = getattr(module, "KernelGroup", None)
        if not (finalize := getattr(owner, "finalize_kernel", None)):
            return

        def counted(self: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal loop_nests
            # The last function is never defined if it repeats an earlier one, so start again.
            loop_nests = loop_nests + 1 if getattr(self, "scheduled_nodes", None) else 1
            return finalize(self, *args, **kwargs)

        stack.enter_context(replaced(owner, "finalize_kernel", counted))

    with contextlib.ExitStack() as stack:
        stack.enter_context(once_imported("torch._inductor.codegen.wrapper", hook_definitions))
        stack.enter_context(once_imported("torch._inductor.codegen.cpp", hook_loop_nests))
        yield
    readings.add("kernel_count", sum(numbers.values()), named_parts(numbers))
    readings.add("kernel_source", sum(sizes.values()), named_parts(sizes))
