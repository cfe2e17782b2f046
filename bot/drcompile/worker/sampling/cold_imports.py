"""Making a cold benchmark pay for importing modules that the worker has imported too."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

_kept_alive: list[ModuleType] = []


def forget_own_imports() -> None:
    """Unload the standard modules that the interpreter did not start with.

    The worker goes on using its own copies, and the project pays for importing new ones.
    """
    at_start = vars(sys.modules[__name__.partition(".")[0]])["MODULES_AT_START"]
    for name in sys.modules.keys() - at_start:
        if name.partition(".")[0] in sys.stdlib_module_names:
            _kept_alive.append(sys.modules.pop(name))
    sys.path_importer_cache.clear()


@contextlib.contextmanager
def once_imported(name: str, action: Callable[[ModuleType], object]) -> Iterator[None]:
    """Call `action` on a pure-Python module: now if it is loaded, or else when it is imported."""
    if name in sys.modules:
        action(sys.modules[name])
        yield
        return

    def find_spec(wanted: str, *where: Any) -> Any:
        if wanted != name:
            return None
        # An earlier finder may be another of these, which would then ask this one again.
        others = itertools.dropwhile(lambda other: other is not finder, sys.meta_path)
        next(others, None)
        spec: Any = next(filter(None, (other.find_spec(name, *where) for other in others)), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                action(module)

            spec.loader.exec_module = exec_module
        return spec

    finder: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(finder)
