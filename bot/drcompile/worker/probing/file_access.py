"""Recording which changed files Python reads or tests for, and which folders it lists."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from collections.abc import Callable, Collection
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..errors import WORKER_FOLDER

if TYPE_CHECKING:
    from ..protocol import FileUses

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
# Functions whose access to a file says nothing about the benchmark, by module. They load code,
# describe lines in messages, look for packages, or hash source files for a cache key.
_NOT_READING = {
    "importlib._bootstrap_external": {"get_code", "_fill_cache"},
    "importlib.metadata": {"children", "mtime"},
    "linecache": {"updatecache", "checkcache"},
    "torch._dynamo.funcname_cache": {"_add_file"},
    "torch._dynamo.pgo": {"_hash_containing_file"},
    "torch._inductor.codecache": {"build_code_hash"},
}


class FileAccess:
    """Watches for access to `paths`, which are the changed files and the folders above them."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = set(paths)
        self._read: set[str] = set()
        self._tested: set[str] = set()
        self._listed: set[str] = set()
        self._real_folders: dict[str, str] = {}
        self._active = True

    def start(self) -> None:
        """Wrap the functions that test for a file, which raise no audit event."""
        # What a .pth file imported ran before anything was recorded.
        for module in list(sys.modules.values()):
            self.note_read(getattr(module, "__dict__", {}).get("__file__"))
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)  # Python 3.10.
        for name in ("stat", "lstat", "access"):
            original = getattr(os, name)
            # A class may store the wrapper, and a plain function would then become a method.
            wrapper = functools.wraps(original)(functools.partial(self._test, original))
            for owner in (os, sys.modules[os.name], accessor):
                if getattr(owner, name, None) is original:
                    setattr(owner, name, wrapper)
            for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in supported:
                    supported.add(wrapper)

    def handlers(self) -> dict[str, Callable[..., None]]:
        """The function that handles each audit event."""
        return {"open": self._on_open, "os.listdir": self._on_list, "os.scandir": self._on_list}

    def functions(self) -> list[Callable[..., object]]:
        """The other functions that run while a file is accessed."""
        return [self._test, _note, _is_incidental]

    def note_read(self, path: object) -> None:
        _note(self._read, path)

    def _on_open(self, path: object, *_: object) -> None:
        if self._active and not _is_incidental(sys._getframe(2)):
            _note(self._read, path)

    def _on_list(self, path: object) -> None:
        if self._active and not _is_incidental(sys._getframe(2)):
            _note(self._listed, "." if path is None else path)

    def _test(self, original: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
        if self._active and not _is_incidental(sys._getframe(1)):
            _note(self._tested, args[0] if args else kwargs.get("path"))
        return original(*args, **kwargs)

    def real_path(self, path: str) -> str:
        """Resolve links, and stop recording. This is faster than `realpath` on many files."""
        self._active = False
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        path = os.path.normpath(os.path.join(self._real_folders[folder], name))
        return os.path.realpath(path) if os.path.islink(path) else path

    def result(self) -> FileUses:
        def watched(paths: set[str]) -> list[str]:
            return list(self._paths.intersection(map(self.real_path, paths.copy())))

        return {
            "read": watched(self._read),
            "tested": watched(self._tested),
            "listed": watched(self._listed),
        }


def _note(paths: set[str], path: object) -> None:
    if isinstance(path, (str, bytes, os.PathLike)) and "\0" not in (text := os.fsdecode(path)):
        paths.add(text if os.path.isabs(text) else os.path.join(os.getcwd(), text))


def _is_incidental(frame: FrameType | None) -> bool:
    """Whether one of `_NOT_READING` made the access, perhaps through the standard library."""
    while frame:
        code = frame.f_code
        if code.co_name in _NOT_READING.get(frame.f_globals.get("__name__", ""), ()):
            return True
        file = code.co_filename
        # The worker's frames here are its wrappers of `open`.
        standard = file.startswith(_STANDARD_LIBRARY) and "site-packages" not in file
        if not standard and not file.startswith(WORKER_FOLDER):
            return False
        frame = frame.f_back
    return False
