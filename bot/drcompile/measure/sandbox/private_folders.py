"""A worker's private folders, which are restored before each sample."""

import contextlib
import getpass
import itertools
import logging
import os
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from pathlib import Path

from drcompile.measure.sandbox import saved_files
from drcompile.measure.sandbox.home import (
    XDG,
    Replica,
    Usage,
    model_variables,
    plan_home,
    plan_temporary,
)
from drcompile.measure.sandbox.saved_files import delete, is_folder, version_of, walk

_serial = itertools.count()

logger = logging.getLogger(__name__)


class Keep(IntEnum):
    """How much of what the warm-up's call wrote is still there for a sample."""

    NOTHING = 0
    FOLDERS = 1
    EVERYTHING = 2


class Sandboxes:
    """Makes one side's sandboxes, and remembers which files each benchmark needs in them."""

    def __init__(self, folder: Path, variables: Mapping[str, str], named: Collection[str]) -> None:
        """`variables` are the side's. `named` are those that the `env` setting gives."""
        self.folder, self._variables, self._named = folder, variables, named
        self.usage: dict[str, Sequence[Usage]] = {}
        """By benchmark, its usage of the home folder and of the temporary folder."""
        self.keep: dict[str, Keep] = {}
        self.given_more: set[str] = set()
        """The benchmarks that were given more files because they failed without them."""
        self._home = Path(variables.get("HOME") or Path.home())
        self._checkout: dict[str, saved_files.Version | None] = {}
        self.shared_files: set[str] = set()
        """Files that samples wrote, and that could not be restored."""
        self.leaked = False
        """Whether a fork has written into the folders of its fork server."""
        self.exclusive: threading.Lock | None = None
        """A lock, if benchmarks write to shared folders and so must run one at a time."""

    def scratch_path(self) -> Path:
        """A new path for a temporary folder. Its length is fixed, since that affects counts."""
        (self.folder / "run").mkdir(exist_ok=True)
        return self.folder / "run" / f"{next(_serial):08}"

    def open(
        self, name: str = "", *, inside: "Sandbox | None" = None, learns: bool = True
    ) -> "Sandbox":
        """Make a fork server's sandbox or, `inside` that, one for the benchmark `name`.

        One that serves other benchmarks too `learns` nothing about which files that one needs.
        """
        if inside and self.exclusive:
            inside.restore()
        return Sandbox(self, name, inside, learns)

    def settled_usage(self, name: str) -> tuple[Usage, ...] | None:
        """A benchmark's usage, if it can share a sandbox with others that have the same."""
        usage = tuple(self.usage.get(name, ()))
        undecided = any(each.undecided for each in usage)
        return None if undecided or name in self.keep or self.exclusive else usage

    def take_back(self) -> set[str]:
        """Take back the files that were given after failures, and name those benchmarks."""
        names, self.given_more = self.given_more, set()
        for name in names:
            self.usage.pop(name, None)
            self.keep.pop(name, None)
        return names

    def plans(self, usage: Sequence[Usage]) -> list[Replica]:
        """The plans for a private home folder and a private temporary folder."""
        return [plan_home(self._home, usage[0]), plan_temporary(self.folder / "tmp", usage[1])]

    def supplied_folders(self, name: str) -> list[str]:
        """The outermost of the user's folders that this benchmark was given."""
        sources = {"~": self._home, "$TMPDIR": self.folder / "tmp"}
        return [
            f"{label}/{path}"
            for (label, source), usage in zip(
                sources.items(), self.usage.get(name, ()), strict=False
            )
            for path in usage.data
            if (source / path).is_dir() and os.path.dirname(path) not in usage.data
        ]

    @property
    def shared_variables(self) -> list[str]:
        """The variables with which the `env` setting gives every sample the same folder."""
        return [name for name in ("HOME", *XDG) if name in self._named and name in self._variables]

    def variables(self, folder: Path) -> dict[str, str]:
        """The environment variables that point a process at the sandbox in `folder`."""
        home = folder / "home"
        private = {"HOME": str(home), **{name: str(home / path) for name, path in XDG.items()}}
        shared = self.shared_variables
        private = {} if "HOME" in shared else {k: v for k, v in private.items() if k not in shared}
        models = {k: v for k, v in model_variables(self._variables).items() if k not in self._named}
        return models | private | {"TMPDIR": str(folder / "tmp")}

    def note_writes(self, files: Iterable[str]) -> None:
        """Remember the written files that are outside the workspace, which all samples share."""
        workspace = self.folder.parent.resolve()
        self.shared_files.update(file for file in files if not Path(file).is_relative_to(workspace))

    def note_checkout(self) -> None:
        """Remember the files of the checkout and its environment, before any benchmark runs."""
        self._checkout = {path: version_of(path) for path in self._checkout_files()}

    def added_paths(self) -> set[str]:
        """The paths that have been added since `note_checkout`."""
        return set(self._checkout_files()) - self._checkout.keys()

    def clean_checkout(self) -> bool:
        """Delete the added paths, and return whether samples may have shared any files."""
        added_paths = self.added_paths()
        for path in sorted(added_paths, reverse=True):
            delete(path)
        self.shared_files |= {
            os.path.relpath(path, self.folder).partition("/")[2]
            for path, version in self._checkout.items()
            if version_of(path) != version and not is_folder(path)
        }
        return bool(added_paths) or self.leaked

    def _checkout_files(self) -> Iterator[str]:
        """The paths in the checkout and its environment, except byte code, which imports add."""
        for top in ("tree", "venv"):
            for entry in walk(self.folder / top):
                if entry.name != "__pycache__" and not entry.name.endswith(".pyc"):
                    yield entry.path


class Sandbox:
    """A home and a temporary folder for one process and its forks. A fork server's are empty."""

    def __init__(self, owner: Sandboxes, name: str, inside: "Sandbox | None", learns: bool) -> None:
        self._owner, self._name, self._inside, self._learns = owner, name, inside, learns
        self.folder = owner.scratch_path()
        self.variables = owner.variables(self.folder)
        self.keep = owner.keep.get(name, Keep.NOTHING)
        self._usage = owner.usage.get(name, (Usage(), Usage()))
        plans = owner.plans(self._usage) if inside else [Replica(self.folder, [""])] * 2
        self._replicas = {self.folder / "home": plans[0], self.folder / "tmp": plans[1]}
        for target, replica in self._replicas.items():
            replica.make(target)
        self._placeholders = {
            f"{target}/{path}" for target, r in self._replicas.items() for path in r.placeholders
        }
        self._share_headers()
        self._saved: dict[str, saved_files.SavedFile] = {}
        self._written: set[str] = set()

    def _share_headers(self) -> None:
        """Share Inductor's precompiled headers, which take many seconds and are never counted."""
        with contextlib.suppress(KeyError, OSError):
            link = self.folder / f"tmp/torchinductor_{getpass.getuser()}/precompiled_headers"
            shared = self.folder.parent / "headers"
            shared.mkdir(exist_ok=True)
            link.parent.mkdir()
            link.symlink_to(shared)

    def save(self) -> None:
        """Make the present state the one that samples start from."""
        # A fork server saves only its own folders, so that restoring it cleans the checkout too.
        self._saved = saved_files.save(self._paths() if self._inside else self._own_paths())

    def restore(self) -> None:
        """Undo what was written since `save`. The paths stay, since modules remember them."""
        for path in sorted(set(self._paths()) - self._saved.keys(), reverse=True):
            if not is_folder(path):
                self._written.add(path)
            elif self.keep is Keep.FOLDERS:
                continue
            else:
                self._written.add(f"{path}/")
            delete(path)
        for path, saved in self._saved.items():
            with contextlib.suppress(OSError):
                if saved.restore(Path(path)):
                    self._written.add(path)

    @contextlib.contextmanager
    def undoing_writes(self) -> Iterator[None]:
        """Undo all that the block writes, including what it saves."""
        self.save()
        before = self._saved
        yield
        self._saved = before
        self.restore()

    def note_lookups(self) -> bool:
        """Record used placeholders. True if there are any, and the process must start again."""
        looked_up = [replica.looked_up(target) for target, replica in self._replicas.items()]
        if any(looked_up) and self._learns:
            self._owner.usage[self._name] = list(map(Usage.after_lookups, self._usage, looked_up))
            self._log_retry(f"it looked up {sorted(itertools.chain(*looked_up))}")
        return any(looked_up)

    def note_success(self) -> bool:
        """Record what a successful run used. True if it may have lacked data, and must rerun."""
        if self.note_lookups():
            return True
        if not any(usage.undecided for usage in self._usage):
            return False
        self.restore()
        files = [Path(path) for path in self._written if not path.endswith("/")]
        written = [
            [str(file.relative_to(target)) for file in files if file.is_relative_to(target)]
            for target in self._replicas
        ]
        self._usage = list(map(Usage.after_try, self._usage, written))
        self._owner.usage[self._name] = self._usage
        undecided = any(usage.undecided for usage in self._usage)
        retry = undecided or self._owner.plans(self._usage) != list(self._replicas.values())
        if retry:
            self._log_retry("it ran without files that it looked up and did not write")
        return retry

    def note_failure(self) -> bool:
        """Give the next try more of what was held back. False if nothing is left to give."""
        if not self._learns:
            return False
        if self.note_lookups():
            return True
        if any(usage.undecided for usage in self._usage):
            self._owner.usage[self._name] = [usage.after_try(()) for usage in self._usage]
            self._log_retry("it failed without files that it looked up")
        elif self._written and self.keep is not Keep.EVERYTHING:
            self._owner.keep[self._name] = Keep(self.keep + 1)
            self._log_retry("it failed after the files that it wrote were removed")
        else:
            return False
        self._owner.given_more.add(self._name)
        return True

    def _log_retry(self, reason: str) -> None:
        logger.debug("Retrying %s in new private folders, since %s", self._name, reason)

    def copy_new_files(self, target: Path) -> None:
        """Copy the files that have been written since `save`, for another sandbox's `add_files`."""
        for path in set(self._own_paths()) - self._saved.keys():
            if os.path.isfile(path) and not os.path.islink(path):
                copy = target / Path(path).relative_to(self.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)

    def add_files(self, source: Path) -> None:
        if source.is_dir():
            shutil.copytree(source, self.folder, dirs_exist_ok=True)

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def has_new_files(self) -> bool:
        """Whether a file has been added since `save`."""
        return any(not is_folder(path) for path in set(self._own_paths()) - self._saved.keys())

    def _own_paths(self) -> list[str]:
        """The paths in this sandbox, except placeholders: reading one would count as a lookup."""
        paths = (entry.path for target in self._replicas for entry in walk(target))
        return [path for path in paths if path not in self._placeholders]

    def _paths(self) -> list[str]:
        if not self._owner.exclusive:
            return self._own_paths()
        inherited = self._inside._own_paths() if self._inside else []
        return [*self._own_paths(), *inherited, *self._owner.added_paths()]
