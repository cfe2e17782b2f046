"""Saving the state of files, to detect changes and undo them."""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

# A larger file that a sample overwrites is not restored.
_MAX_SAVED_BYTES = 2**24

Version = tuple[int, int]


@dataclass(frozen=True)
class SavedFile:
    """A file's content or a link's target. A folder or a large file has neither."""

    version: Version | None
    content: bytes | None
    link: str | None

    def restore(self, path: Path) -> bool:
        """Restore the file at `path`, and return whether it had changed."""
        if self.link is not None:
            if path.is_symlink() and os.readlink(path) == self.link:
                return False
        elif self.content is None or self._is_unchanged(path):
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

    def _is_unchanged(self, path: Path) -> bool:
        # File times are too coarse to show a write that came just after saving.
        return version_of(path) == self.version and path.read_bytes() == self.content


def save(paths: Iterable[str]) -> dict[str, SavedFile]:
    """Save the state of each path that can be read."""
    saved = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            small = stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_SAVED_BYTES
            content = Path(path).read_bytes() if small else None
            link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            saved[path] = SavedFile(version_of(path), content, link)
    return saved


def version_of(path: Path | str) -> Version | None:
    """A file's size and modification time, or None if it is missing."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def delete(path: str) -> None:
    """Delete a file or an empty folder, if possible."""
    with contextlib.suppress(OSError):
        (os.rmdir if is_folder(path) else os.unlink)(path)


def is_folder(path: str) -> bool:
    """Whether it is a real folder, and not a link to one."""
    return not os.path.islink(path) and os.path.isdir(path)


def walk(top: Path | str) -> Iterator[os.DirEntry[str]]:
    """Yield everything below `top` except `.git`, without following links."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(top)):
            if entry.name != ".git":
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    yield from walk(entry.path)
