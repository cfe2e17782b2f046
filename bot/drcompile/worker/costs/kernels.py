"""The kernels that Inductor generates, and the size of their source."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ..patching import replaced
from ..sampling.cold_imports import once_imported
from .readings import Readings, named_parts


@contextlib.contextmanager
def watch(readings: Readings) -> Iterator[None]:
    numbers: dict[str, float] = {}
    sizes: dict[str, float] = {}

    def hook(module: Any) -> None:
        owner: Any = getattr(module, "PythonWrapperCodegen", None)
        if not (define := getattr(owner, "define_kernel", None)):
            return

        def recorded(self: Any, kernel_name: str, kernel_body: str, *args: Any, **more: Any) -> Any:
            name = kernel_name.rstrip("0123456789").rstrip("_")
            numbers[name] = numbers.get(name, 0) + 1
            sizes[name] = sizes.get(name, 0) + len(kernel_body)
            return define(self, kernel_name, kernel_body, *args, **more)

        stack.enter_context(replaced(owner, "define_kernel", recorded))

    before = _generated()
    with contextlib.ExitStack() as stack:
        stack.enter_context(once_imported("torch._inductor.codegen.wrapper", hook))
        yield
    # On a CPU, one function holds several kernels, so Inductor's own number is the finer one.
    readings.add("kernel_count", _generated() - before, named_parts(numbers))
    readings.add("kernel_source", sum(sizes.values()), named_parts(sizes))


def _generated() -> int:
    return getattr(sys.modules.get("torch._inductor.metrics"), "generated_kernel_count", 0)
