"""What a sample's private home and temporary folder start with: the user's data, and no cache."""

import contextlib
import os
import re
import shutil
import stat
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

XDG = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}
# Every process gets a copy, so past these limits a folder or a file is linked instead.
MOST_ENTRIES, MOST_IN_A_FOLDER, LARGEST_COPY = 400, 50, 2**16

_STANDARD = ("", ".local", *XDG.values())
_CACHE = re.compile(r"(?i)(?<![a-z])(c|sc|py)?caches?(?![a-z])|^\.(triton|nv)$|^torchinductor_")
_MODELS = (".cache/huggingface", ".cache/torch/hub")


def model_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep downloaded models and user-installed packages where they really are."""
    home = Path(variables.get("HOME") or Path.home())
    found = {"PYTHONUSERBASE": str(home / ".local")}
    for variable, name in (("HF_HOME", "huggingface"), ("TORCH_HOME", "torch")):
        usual = home / ".cache" / name
        moved = Path(os.environ.get("XDG_CACHE_HOME") or usual.parent, name)
        found[variable] = os.environ.get(variable) or str(moved if moved.is_dir() else usual)
    return found


@dataclass
class Replica:
    """A plan for a private stand-in for the folder `source`. Paths are relative to that."""

    source: Path
    folders: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    """The caches that it leaves out."""

    def make(self, target: Path) -> None:
        for path in self.folders:
            (target / path).mkdir(parents=True, exist_ok=True)
        for path in self.links:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            (target / path).symlink_to(self.source / path)
        for path in self.copies:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                shutil.copy2(self.source / path, target / path)


def plan_home(home: Path, granted: Collection[str]) -> Replica:
    """`granted` are the caches that turned out to hold data."""
    replica = _plan(home, _STANDARD, granted)
    for path in _MODELS:
        # Its own entry, or the one for the folder of `.cache` that holds it.
        top = "/".join(path.split("/")[:2])
        if top in replica.withheld and (home / path).is_dir():
            replica.links.append(path)
    replica.withheld = [path for path in replica.withheld if path not in _MODELS]
    return replica


def plan_temporary(folder: Path, granted: Collection[str]) -> Replica:
    """`folder` is the one that `setup` had."""
    return _plan(folder, [""], granted)


def _plan(source: Path, always: Collection[str], granted: Collection[str]) -> Replica:
    """Breadth first. The folders in `always` are private however large they are."""
    replica, room = Replica(source, list(always)), MOST_ENTRIES
    waiting: deque[str] = deque()

    def sort(folder: str, entries: Iterable[os.DirEntry[str]]) -> None:
        for entry in entries:
            path = os.path.join(folder, entry.name)
            if path in always:
                continue
            if path not in granted and (folder == ".cache" or _CACHE.search(entry.name)):
                replica.withheld.append(path)
            elif entry.is_dir(follow_symlinks=False):
                waiting.append(path)
            else:
                (replica.copies if _is_small(entry) else replica.links).append(path)

    for folder in always:
        sort(folder, _entries(source / folder) or [])
    while waiting:
        folder = waiting.popleft()
        entries = _entries(source / folder) if room > 0 else None
        if entries is None or len(entries) > MOST_IN_A_FOLDER or _is_project(entries):
            replica.links.append(folder)
            continue
        room -= len(entries)
        replica.folders.append(folder)
        sort(folder, entries)
    return replica


def _entries(folder: Path) -> list[os.DirEntry[str]] | None:
    """Hidden ones first, since that is where programs write."""
    try:
        return sorted(os.scandir(folder), key=lambda entry: (entry.name[0] != ".", entry.name))
    except OSError:
        return None


def _is_project(entries: Iterable[os.DirEntry[str]]) -> bool:
    """Code is linked, so that where a module was loaded from can still be told."""
    return any(entry.name in (".git", "pyvenv.cfg", "__init__.py") for entry in entries)


def _is_small(entry: os.DirEntry[str]) -> bool:
    """Whether to copy it. A program or a private key is better left in its one place."""
    try:
        status = entry.stat(follow_symlinks=False)
    except OSError:
        return False
    plain = stat.S_ISREG(status.st_mode) and status.st_mode & 0o111 == 0 and status.st_mode & 0o044
    return bool(plain) and status.st_size <= LARGEST_COPY
