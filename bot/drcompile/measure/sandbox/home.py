"""Planning what a sample's private home and temporary folder hold: the user's data, but no cache.

A name cannot tell the two apart, but a benchmark's behaviour can. Each of the user's files and
folders starts as a placeholder. One that the benchmark looks up is left out of the next try. If the
counted call then writes it, it is a cache and stays out. Otherwise it is data, and is supplied.
"""

import contextlib
import os
import re
import shutil
import stat
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

XDG = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
# Every process gets a copy of the data, so past these limits a folder or a file is linked instead.
MAX_ENTRIES, MAX_COPY_BYTES = 2000, 2**16

_STANDARD = ("", ".local", ".cache/torch", *XDG.values())
_MODELS = (".cache/huggingface", ".cache/torch/hub")
# Only a hint: a path with such a name is not supplied with its parent, and is tried last.
_CACHE = re.compile(r"(?i)(?<![a-z])(c|sc|py)?caches?(?![a-z])")


def model_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep downloaded models and user-installed packages where they really are."""
    home = Path(variables.get("HOME") or Path.home())
    folders = {"PYTHONUSERBASE": str(home / ".local")}
    for variable, name in (("HF_HOME", "huggingface"), ("TORCH_HOME", "torch")):
        usual = home / ".cache" / name
        moved = Path(os.environ.get("XDG_CACHE_HOME") or usual.parent, name)
        folders[variable] = os.environ.get(variable) or str(moved if moved.is_dir() else usual)
    return folders


@dataclass(frozen=True)
class Usage:
    """Which paths in a folder one benchmark has been seen to use as data, and as caches."""

    undecided: frozenset[str] = frozenset()
    """Looked up, and left out of the next try."""
    data: frozenset[str] = frozenset()
    caches: frozenset[str] = frozenset()

    def after_lookups(self, paths: Iterable[str]) -> "Usage":
        """The usage after the benchmark has looked up these placeholders."""
        return replace(self, undecided=self.undecided.union(paths))

    def after_try(self, written: Iterable[str]) -> "Usage":
        """Sort the undecided paths into caches and data.

        `written` are the files that the counted call wrote, or none if the try failed.
        """
        caches = {path for path in written if self.undecided & _with_parents([path])}
        unwritten = self.undecided - _with_parents(caches)
        # Missing data can keep a cache from being written, so the likely caches get another try.
        data = {path for path in unwritten if not _CACHE.search(path)} or unwritten
        return Usage(unwritten - data, self.data | data, self.caches | caches)


def _with_parents(paths: Iterable[str]) -> set[str]:
    return {str(parent) for path in paths for parent in (path, *PurePosixPath(path).parents)}


@dataclass
class Replica:
    """A plan for a private copy of the folder `source`. Its paths are relative to that folder."""

    source: Path
    folders: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)

    def make(self, target: Path) -> None:
        """Create the planned folder at `target`."""
        for path in self.folders:
            (target / path).mkdir(parents=True, exist_ok=True)
        for path in (*self.links, *self.copies, *self.placeholders):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
        for path in self.links:
            (target / path).symlink_to(self.source / path)
        for path in self.copies:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                shutil.copy2(self.source / path, target / path)
        for path in self.placeholders:
            _make_placeholder(target / path)

    def looked_up(self, target: Path) -> list[str]:
        """The placeholders that some process has used. All, if the disk keeps no access times."""
        control = target.with_suffix(".control")
        _make_placeholder(control)
        control.exists()
        recorded = _was_used(control)
        control.unlink()
        return [path for path in self.placeholders if not recorded or _was_used(target / path)]


def _make_placeholder(path: Path) -> None:
    """Make a dangling link. Any lookup through it, even a failed one, sets its access time."""
    path.symlink_to("/proc/not-supplied-yet")
    os.utime(path, (0, 0), follow_symlinks=False)


def _was_used(placeholder: Path) -> bool:
    try:
        return placeholder.lstat().st_atime != 0
    except OSError:
        return True


def plan_home(home: Path, usage: Usage) -> Replica:
    """Plan a private home folder. Downloaded models are always linked."""
    replica = _plan(home, _STANDARD, usage)
    replica.links += [path for path in _MODELS if path in replica.placeholders]
    replica.placeholders = [path for path in replica.placeholders if path not in _MODELS]
    return replica


def plan_temporary(folder: Path, usage: Usage) -> Replica:
    """Plan a private temporary folder, from the one that `setup` used."""
    return _plan(folder, [""], usage)


def _plan(source: Path, always: Collection[str], usage: Usage) -> Replica:
    """Plan a replica breadth first. The folders in `always` exist from the start."""
    replica, room = Replica(source, list(always)), MAX_ENTRIES
    absent, written_to = usage.undecided | usage.caches, _with_parents(usage.caches)
    waiting: deque[str] = deque()

    def classify(folder: str, entries: Iterable[os.DirEntry[str]], *, supplied: bool) -> None:
        for entry in entries:
            path, is_folder = os.path.join(folder, entry.name), os.path.isdir(entry)
            # A program's own folder often has its settings at the top, and its cache just below.
            may_be_cache = _CACHE.search(entry.name) or (
                is_folder and os.path.dirname(folder) in always
            )
            if path in always or path in absent:
                continue
            if path in usage.data or (supplied and not may_be_cache):
                files = replica.copies if _is_small(entry) else replica.links
                (waiting if is_folder else files).append(path)
            elif path in written_to:
                classify(path, _entries(source / path) or [], supplied=False)
            else:
                replica.placeholders.append(path)

    for folder in always:
        classify(folder, _entries(source / folder) or [], supplied=False)
    while waiting:
        folder = waiting.popleft()
        entries = _entries(source / folder)
        if entries is None or len(entries) > room or _is_project(entries):
            replica.links.append(folder)
            continue
        room -= len(entries)
        replica.folders.append(folder)
        classify(folder, entries, supplied=True)
    return replica


def _entries(folder: Path) -> list[os.DirEntry[str]] | None:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return None


def _is_project(entries: Iterable[os.DirEntry[str]]) -> bool:
    """Whether a folder holds code. Code is linked, so a module's real path stays known."""
    return any(entry.name in (".git", "pyvenv.cfg", "__init__.py") for entry in entries)


def _is_small(entry: os.DirEntry[str]) -> bool:
    """Whether to copy a file. Large files, programs and private keys are linked instead."""
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return False
    plain = stat.S_ISREG(status.st_mode) and status.st_mode & 0o111 == 0 and status.st_mode & 0o044
    return bool(plain) and status.st_size <= MAX_COPY_BYTES
