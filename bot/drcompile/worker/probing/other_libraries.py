"""Finding what other libraries could notice about a change, with no effect on Python's calls."""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import CodeType

# torch and what it loads. They list names all the time, but in Python, where the calls show it.
_TORCH = {"torch", "torchgen", "functorch", "numpy", "sympy", "mpmath", "networkx", "jinja2"}
_TORCH |= {"typing_extensions.py", "setuptools", "_distutils_hack"}
_LISTING = {"dir", "vars", "getmembers", "getmembers_static", "__dict__"}


def library_that_lists_names(codes: Iterable[CodeType]) -> str | None:
    """Name an installed library of which a function ran that lists the names in an object."""
    listing = (c for c in codes if c.co_name != "<module>" and not _LISTING.isdisjoint(c.co_names))
    return min(filter(None, (_library_of(code.co_filename) for code in listing)), default=None)


def named_files(codes: Collection[CodeType], paths: Collection[str]) -> list[str]:
    """List the paths whose file name is spelt out in this code, or in a library's native code.

    Native code can test whether such a file exists, and no hook or file watch sees that.
    """
    if not paths:
        return []
    texts = {c for code in codes for c in code.co_consts if isinstance(c, str)}
    texts |= {os.fsdecode(c) for code in codes for c in code.co_consts if isinstance(c, bytes)}
    spelt = {text.rpartition("/")[2] for text in texts}
    wanted = {os.path.basename(path) for path in paths}
    for file in _native_libraries():
        with open(file, "rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as content:
            spelt |= {name for name in wanted if content.find(os.fsencode(name) + b"\0") >= 0}
    return [path for path in paths if os.path.basename(path) in spelt]


def _native_libraries() -> Iterator[str]:
    files = [getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()]]
    with contextlib.suppress(OSError):  # Linux also lists those that were loaded with ctypes.
        mappings = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
        files += [line.split(None, 5)[-1] for line in mappings]
    native = {file for file in files if isinstance(file, str) and ".so" in os.path.basename(file)}
    return (file for file in native if _library_of(file) and os.path.isfile(file))


def _library_of(file: str) -> str | None:
    """The installed package that a file belongs to, unless that is one of `_TORCH`."""
    _, installed, rest = file.rpartition("-packages/")
    name = rest.partition("/")[0]
    return name if installed and name.removesuffix(".libs") not in _TORCH else None
