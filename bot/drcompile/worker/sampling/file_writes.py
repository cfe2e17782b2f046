"""Finding which files a call writes through Python's own functions."""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import os
from collections.abc import Iterator
from typing import Any

from ..patching import replaced


@contextlib.contextmanager
def recording_writes() -> Iterator[list[str]]:
    """Yield a list that, after the block, holds the real path of each written file that remains.

    This wraps functions, since an audit hook could not be removed before the count.
    """
    paths: set[str] = set()

    def opening(function: Any) -> Any:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            file = function(*args, **kwargs)
            if isinstance(file.name, (str, bytes, os.PathLike)) and file.writable():
                paths.add(os.fsdecode(file.name))
            return file

        return wrapper

    def renaming(function: Any) -> Any:
        def wrapper(src: Any, dst: Any, **kwargs: Any) -> None:
            function(src, dst, **kwargs)
            paths.add(os.fsdecode(dst))

        return wrapper

    wrappers = [(builtins, "open", opening), (io, "open", opening)]
    wrappers += [(os, "rename", renaming), (os, "replace", renaming)]
    written: list[str] = []
    with contextlib.ExitStack() as stack:
        for owner, name, wrap in wrappers:
            # A class may store the wrapper, and a plain function would then become a method.
            wrapper = functools.partial(wrap(getattr(owner, name)))
            stack.enter_context(replaced(owner, name, wrapper))
        yield written
    written += [os.path.realpath(path) for path in paths if os.path.isfile(path)]
