"""Remembering files as they are, to find what has changed and to put it back."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

# A larger file that a sample overwrites is not put back.
_LARGEST_SAVED = 2**24

Version = tuple[int, int]


@dataclass(frozen=True)
class SavedFile:
    version: Version | None
    content: bytes | None
    link: str | None

    def put_back(self, path: Path) -> bool:
        """Whether it had changed."""
        if self.link is not None:
            if path.is_symlink() and os.readlink(path) == self.link:
                return False
        elif self.content is None or self._is_at(path):
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.link is not None or path.is_symlink():
            path.unlink(missing_ok=True)
        if self.link is not None:
            path.symlink_to(self.link)
        elif self.content is not None and self.version:
            path.write_bytes(self.content)  # In place, since the process may hold it open.
            os.utime(path, ns=(self.version[1], self.version[1]))
        return True

    def _is_at(self, path: Path) -> bool:
        # File times are too coarse to show a write that came just after saving.
        return version_of(path) == self.version and path.read_bytes() == self.content


def save(paths: Iterable[str]) -> dict[str, SavedFile]:
    saved = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SAVED
            content = Path(path).read_bytes() if small else None
            link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            saved[path] = SavedFile(version_of(path), content, link)
    return saved


def version_of(path: Path | str) -> Version | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def delete(path: str) -> None:
    with contextlib.suppress(OSError):
        (os.rmdir if is_folder(path) else os.unlink)(path)


def is_folder(path: str) -> bool:
    return not os.path.islink(path) and os.path.isdir(path)


def walk(top: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything below `top`, without following links."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(top)):
            if entry.name != ".git":
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    yield from walk(entry.path)
