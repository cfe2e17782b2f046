"""Checking that each side imported its own code, and not another copy of the project."""

import filecmp
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.environment.side import Side
from drcompile.resources import shipped

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SOURCE_FOLDERS = ("src", "lib", "python")


class ImportCheck:
    """Checks where the modules of every sample came from. `repo` is the user's checkout."""

    def __init__(
        self, repo: Path, sides: Sequence[Side], changed: Collection[str], suite: Collection[str]
    ) -> None:
        self._repo, self._sides, self._suite = repo.resolve(), sides, suite
        self._folders = tuple(os.path.join(x, "") for x in (self._repo, *(s.folder for s in sides)))
        self._edits = sorted(set(changed).difference(suite))
        self._tracked = {path for side in sides for path in side.files}
        # Both sides' modules: one that head deletes must not come back from another copy.
        self._modules = {name: path for side in sides for name, path in side.modules.items()}
        self._top_level_names = {name.partition(".")[0] for name in self._modules}
        self._possible = _possible_modules(self._tracked)
        self._checked: set[tuple[str, str, str]] = set()
        # A library that `setup` compiled for each side is loaded without any import to see.
        self.used_checkout = all(side.built_native_code for side in sides)
        self.maybe_shadowed: set[str] = set()
        """Changed files that may have been shadowed by an installed module of the same name."""
        self.shared: set[str] = set()
        """Files that both sides loaded from the user's checkout, which the change leaves alone."""

    def check(self, side: Side, loaded: Mapping[str, str]) -> None:
        """Raise if one of these modules, given by name and file, is the wrong copy."""
        for name, file in loaded.items():
            if (side.name, name, file) not in self._checked:
                if self._may_be_the_projects(name, file):
                    self._check(side, name, Path(file))
                self._checked.add((side.name, name, file))

    def _may_be_the_projects(self, name: str, file: str) -> bool:
        """Rule out most of the thousands of modules that torch loads, without `Path`'s cost."""
        if name in self._modules or name in self._possible:
            return True
        return any(path.startswith(self._folders) for path in (file, os.path.realpath(file)))

    def _check(self, side: Side, name: str, file: Path) -> None:
        real = file.resolve()
        in_checkout = self._path_in_checkout(side, real)
        # An overlay links in the installed package's generated files, wherever those are.
        if file.is_relative_to(side.tree) and in_checkout not in self._tracked:
            file = real if real.is_relative_to(side.tree) else file
            self.used_checkout |= str(file.relative_to(side.tree)) not in self._suite
        elif real.is_relative_to(side.tree):
            self.used_checkout |= str(real.relative_to(side.tree)) not in self._suite
        elif any(real.is_relative_to(other.folder) for other in self._sides if other is not side):
            raise _wrong_copy(side, name, file, "own files")
        elif in_checkout:
            self._check_users_checkout(side, name, real, in_checkout)
        else:
            self._check_copy(side, name, file)

    def _path_in_checkout(self, side: Side, real: Path) -> str | None:
        """Return a file's path in the user's checkout. None if it is outside, or in a venv."""
        elsewhere = (side.folder.parent, shipped("benchmarks"))
        if not real.is_relative_to(self._repo) or any(map(real.is_relative_to, elsewhere)):
            return None
        path = real.relative_to(self._repo)
        installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        return None if installed and str(path) not in self._tracked else str(path)

    def _check_users_checkout(self, side: Side, name: str, file: Path, path: str) -> None:
        """Check a module that both sides load from the user's checkout, as by a `.pth` file."""
        sources = [path, *self._possible.get(name, ())]
        if name.partition(".")[0] in self._top_level_names or any(
            self._edits_of(name, source) for source in sources
        ):
            raise _wrong_copy(side, name, file, path)
        self.shared.add(path)

    def _check_copy(self, side: Side, name: str, file: Path) -> None:
        """Check an installed module: a dependency, a build of the project, or a release."""
        own = file.is_relative_to(side.folder)
        built = own and name.partition(".")[0] in side.installed_names
        tracked_path = side.modules.get(name) or self._modules.get(name)
        if tracked_path and not own:
            raise _wrong_copy(side, name, file, tracked_path)
        paths = [tracked_path] if tracked_path else self._possible.get(name, [])
        if built or tracked_path:
            self.used_checkout |= not any(path in self._suite for path in paths)
        for path in paths:
            source, copy = _root_of(name, path), _root_of(name, str(file))
            stale = [
                edit
                for edit in self._edits_of(name, path)
                if not self._is_current(side, edit, Path(copy, edit[len(source) :]), built=built)
            ]
            if stale and (tracked_path or built or self._is_the_projects(name, path, file)):
                raise _wrong_copy(side, name, file, path)
            # Code that the change vendors, or stops vendoring, has the installed library's name.
            if all(path in other.files for other in self._sides):
                self.maybe_shadowed.update(
                    edit for edit in stale if Path(copy, edit[len(source) :]).is_file()
                )

    def _edits_of(self, name: str, path: str) -> list[str]:
        """The changed files of the top-level package that `path` is in, as the module `name`."""
        root, top = _root_of(name, path), name.partition(".")[0]
        return [edit for edit in self._edits if edit == path or edit.startswith(f"{root}{top}/")]

    def _is_current(self, side: Side, path: str, copy: Path, *, built: bool) -> bool:
        """Whether `copy` can have come from this side's version of a changed file."""
        if not copy.is_file():
            return built or path not in side.files or not path.endswith(".py")
        if _same_content(side.tree / path, copy):
            return True
        # A build may rewrite a file, but then it must have run on this very source.
        return built and not any(_same_content(other.tree / path, copy) for other in self._sides)

    def _is_the_projects(self, name: str, path: str, file: Path) -> bool:
        """Whether an installed `file` is a copy of the project's `path`.

        The name alone does not show that, since examples and test data reuse libraries' names.
        """
        if not all(path in side.files for side in self._sides):
            return False
        identical = any(_same_content(side.tree / path, file) for side in self._sides)
        if str(file).endswith(f"/{path}") or (identical and file.stat().st_size):
            return True
        root = _root_of(name, path).rstrip("/")
        above, last = posixpath.split(root)
        folders = (root, above) if last in _SOURCE_FOLDERS else (root,)
        near = [posixpath.join(folder, name) for folder in folders for name in _BUILD_FILES]
        is_package = "." in name or path.endswith("/__init__.py")
        return is_package and not self._tracked.isdisjoint(near)


def _wrong_copy(side: Side, name: str, file: Path, path: str) -> UserError:
    return UserError(
        f"On {side.name}, {name} was loaded from {file} and not from the checkout's {path}, so the "
        "change would not be measured. Uninstall that copy, or have `setup` install the checkout."
    )


def _same_content(source: Path, file: Path) -> bool:
    return source.is_file() and file.is_file() and filecmp.cmp(source, file, shallow=False)


def _root_of(name: str, file: str) -> str:
    """The folder on the import path from which `file` is the module `name`, with its slash."""
    depth = name.count(".") + 1 + os.path.basename(file).startswith("__init__.")
    return "".join(f"{part}/" for part in file.split("/")[:-depth])


def _possible_modules(paths: Collection[str]) -> dict[str, list[str]]:
    """Map module names to files, as if every folder that is not a package were on `sys.path`."""
    modules = defaultdict(list)
    for path in sorted(path for path in paths if path.endswith(".py")):
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            if start and "/".join([*parts[:start], "__init__.py"]) in paths:
                break
            modules[".".join(parts[start:])].append(path)
    return modules
