"""Which files a call writes, as far as Python's own functions show."""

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
def noting_writes() -> Iterator[list[str]]:
    """Yields a list that, after the block, has the real path of each that is still there.

    It works by wrapping, since an audit hook could not be removed before the count.
    """
    paths: set[str] = set()

    def opening(function: Any) -> Any:
        def noted(*args: Any, **kwargs: Any) -> Any:
            file = function(*args, **kwargs)
            if isinstance(file.name, (str, bytes, os.PathLike)) and file.writable():
                paths.add(os.fsdecode(file.name))
            return file

        return noted

    def renaming(function: Any) -> Any:
        def noted(src: Any, dst: Any, **kwargs: Any) -> None:
            function(src, dst, **kwargs)
            paths.add(os.fsdecode(dst))

        return noted

    wrappers = [(builtins, "open", opening), (io, "open", opening)]
    wrappers += [(os, "rename", renaming), (os, "replace", renaming)]
    written: list[str] = []
    with contextlib.ExitStack() as stack:
        for owner, name, wrap in wrappers:
            # A class may keep it, and there a plain function would turn into a method.
            wrapper = functools.partial(wrap(getattr(owner, name)))
            stack.enter_context(replaced(owner, name, wrapper))
        yield written
    written += [os.path.realpath(path) for path in paths if os.path.isfile(path)]
