"""The private folders of a worker, which are put back as they were before each sample."""

import contextlib
import getpass
import itertools
import os
import re
import shutil
import stat
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from drcompile.measure.home import XDG, Replica, model_variables, plan_home, plan_temporary

# A larger file that a sample overwrites is not put back.
_LARGEST_SAVED = 2**24
_serial = itertools.count()


class Keep(IntEnum):
    """What a sample finds of all that its warm-up wrote."""

    NOTHING = 0
    FOLDERS = 1
    EVERYTHING = 2


class Sandboxes:
    """Makes one side's sandboxes, and learns what its benchmarks cannot do without."""

    def __init__(self, folder: Path, variables: Mapping[str, str], named: Collection[str]) -> None:
        """`variables` are the side's. `named` are those that the `env` setting gives."""
        self.folder, self._variables, self._named = folder, variables, named
        self.granted: frozenset[str] = frozenset()
        """Caches of the user's that a benchmark failed without."""
        self.keep: dict[str, Keep] = {}
        self._plans: dict[frozenset[str], tuple[Replica, Replica]] = {}
        self._lock = threading.Lock()
        self._checkout: set[str] = set()
        self.leaked = False
        """Whether a fork has written into the folders of its root."""
        self.exclusive: threading.Lock | None = None
        """Set if benchmarks write to places that they share, and so must take turns."""

    def scratch_path(self) -> Path:
        """A new name of fixed length."""
        (self.folder / "run").mkdir(exist_ok=True)
        return self.folder / "run" / f"{next(_serial):08}"

    def open(
        self, name: str | None = None, *, inside: "Sandbox | None" = None, empty: bool = False
    ) -> "Sandbox":
        """A new one, for the benchmark `name`. `inside` is that of the root it is forked from."""
        if inside and self.exclusive:
            inside.restore()
        with self._lock:
            if not empty and self.granted not in self._plans:
                home = Path(self._variables.get("HOME") or Path.home())
                self._plans[self.granted] = (
                    plan_home(home, self.granted),
                    plan_temporary(self.folder / "tmp", self.granted),
                )
            plans = [Replica(self.folder, [""])] * 2 if empty else self._plans[self.granted]
        return Sandbox(self, name or "", plans, inside)

    def grant(self, paths: Collection[str]) -> None:
        with self._lock:
            self.granted = self.granted.union(paths)

    @property
    def shared_variables(self) -> list[str]:
        """Those by which `env` gives every sample the same folder."""
        return [name for name in ("HOME", *XDG) if name in self._named and name in self._variables]

    def variables(self, folder: Path) -> dict[str, str]:
        home = folder / "home"
        private = {"HOME": str(home), **{name: str(home / path) for name, path in XDG.items()}}
        shared = self.shared_variables
        private = {} if "HOME" in shared else {k: v for k, v in private.items() if k not in shared}
        models = {k: v for k, v in model_variables(self._variables).items() if k not in self._named}
        return models | private | {"TMPDIR": str(folder / "tmp")}

    def note_checkout(self) -> None:
        """Remember which files the checkout and its environment have, before any sample."""
        self._checkout = set(self._checkout_files())

    def strays(self) -> set[str]:
        """What has been written there since."""
        return set(self._checkout_files()) - self._checkout

    def clean_checkout(self) -> bool:
        """Remove the strays. True if samples may have shared files, there or in a root."""
        strays = self.strays()
        for path in sorted(strays, reverse=True):
            _delete(path)
        return bool(strays) or self.leaked

    def _checkout_files(self) -> Iterator[str]:
        for top in ("tree", "venv"):
            yield from (entry.path for entry in _walk(self.folder / top))


@dataclass(frozen=True)
class _Saved:
    version: tuple[int, int]
    content: bytes | None
    link: str | None

    def put_back(self, path: Path) -> bool:
        """Whether it had changed."""
        exists = os.path.lexists(path)
        if self.link is not None:
            if path.is_symlink() and os.readlink(path) == self.link:
                return False
        elif self.content is None or (exists and _version(path.lstat()) == self.version):
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.link is not None or path.is_symlink():
            path.unlink(missing_ok=True)
        if self.link is not None:
            path.symlink_to(self.link)
        elif self.content is not None:
            path.write_bytes(self.content)  # In place, since the process may hold it open.
            os.utime(path, ns=(self.version[1], self.version[1]))
        return True


class Sandbox:
    """A home and a temporary folder for one process and its forks."""

    def __init__(
        self, owner: Sandboxes, name: str, plans: Sequence[Replica], inside: "Sandbox | None"
    ) -> None:
        self._owner, self._name, self._inside = owner, name, inside
        self.folder = owner.scratch_path()
        self.variables = owner.variables(self.folder)
        self.keep = owner.keep.get(name, Keep.NOTHING)
        self._replicas = {self.folder / "home": plans[0], self.folder / "tmp": plans[1]}
        for target, replica in self._replicas.items():
            replica.make(target)
        self._share_headers()
        self._saved: dict[str, _Saved] = {}
        self._undid = False

    def _share_headers(self) -> None:
        """Inductor's C++ headers take a child compiler many seconds, and are part of no count."""
        with contextlib.suppress(KeyError, OSError):
            link = self.folder / f"tmp/torchinductor_{getpass.getuser()}/precompiled_headers"
            shared = self.folder.parent / "headers"
            shared.mkdir(exist_ok=True)
            link.parent.mkdir()
            link.symlink_to(shared)

    def save(self) -> None:
        """Make the present state the one that samples start from."""
        self._saved = {}
        # A root's state is its own folders alone, so that restoring it cleans the checkout too.
        for path in self._paths() if self._inside else self._own_paths():
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SAVED
                content = Path(path).read_bytes() if small else None
                link = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
                self._saved[path] = _Saved(_version(status), content, link)

    def restore(self) -> None:
        """Undo what was written since `save`. The paths stay, since modules remember them."""
        for path in sorted(set(self._paths()) - self._saved.keys(), reverse=True):
            if not (self.keep is Keep.FOLDERS and _is_folder(path)):
                _delete(path)
                self._undid = True
        for path, saved in self._saved.items():
            with contextlib.suppress(OSError):
                self._undid |= saved.put_back(Path(path))

    def concede(self, error: str) -> bool:
        """After a failure, give the next try more of what was held back. False if nothing helps.

        A program fills its own cache again. What it fails without is data.
        """
        wanted = [
            path
            for target, replica in self._replicas.items()
            for path in replica.withheld
            if re.search(rf"{re.escape(f'{target}/{path}')}(?![\w.-])", error)
        ]
        if wanted:
            self._owner.grant(wanted)
            return True
        if self._undid and self.keep is not Keep.EVERYTHING:
            self._owner.keep[self._name] = Keep(self.keep + 1)
            return True
        return False

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def has_grown(self) -> bool:
        return any(not _is_folder(path) for path in set(self._own_paths()) - self._saved.keys())

    def _own_paths(self) -> list[str]:
        return [entry.path for target in self._replicas for entry in _walk(target)]

    def _paths(self) -> list[str]:
        if not self._owner.exclusive:
            return self._own_paths()
        inherited = self._inside._own_paths() if self._inside else []
        return [*self._own_paths(), *inherited, *self._owner.strays()]


def _delete(path: str) -> None:
    with contextlib.suppress(OSError):
        (os.rmdir if _is_folder(path) else os.unlink)(path)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _walk(top: Path | str) -> Iterator[os.DirEntry[str]]:
    """Everything below `top`, without following links."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(top)):
            if entry.name != ".git":
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk(entry.path)
