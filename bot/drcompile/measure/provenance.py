"""Proof that each side ran its own code."""

import filecmp
import posixpath
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.side import Side


class Provenance:
    """Checks where the modules of every sample came from."""

    def __init__(self, sides: Sequence[Side], changed: Collection[str], suite: Collection[str]):
        self._sides, self._changed, self._suite = sides, set(changed), suite
        # Both sides' modules: one that head deletes must not come back from another copy.
        self._paths = {name: path for side in sides for name, path in side.modules.items()}
        self._paths |= _changed_packages(sides[-1].files, changed)
        tops = {name.partition(".")[0] for name in self._paths}
        edits = self._changed.difference(suite)
        self._touched = {name.partition(".")[0] for name, p in self._paths.items() if p in edits}
        tops.update(*(side.provides for side in sides))
        self._nested: dict[str, set[str]] = defaultdict(set)
        """Changed files by the name they would have as modules, however deep their project is."""
        for name, path in _likely_modules({path for side in sides for path in side.files}):
            tops.add(name.partition(".")[0])
            if path in edits:
                self._nested[name].add(path)
        self.packages = sorted(tops - sys.stdlib_module_names - {"__main__"})
        # A library that `setup` compiled for each side is loaded without any import to see.
        self.used_checkout = all(side.compiled for side in sides)

    def check(self, side: Side, loaded: Mapping[str, str]) -> None:
        for name, file in loaded.items():
            path = side.modules.get(name) or self._paths.get(name)
            if file.startswith(f"{side.tree}/"):
                self.used_checkout |= side.relative(file) not in self._suite
            elif path is not None:
                if not self._is_installed_copy(side, name, file, path):
                    raise _wrong_copy(side, name, file, path)
                self.used_checkout |= path not in self._suite
            else:
                for nested in self._nested.get(name, ()):
                    if self._is_foreign_copy(side, file, nested):
                        raise _wrong_copy(side, name, file, nested)
                self.used_checkout |= name.partition(".")[0] in side.provides

    def _is_installed_copy(self, side: Side, name: str, file: str, path: str) -> bool:
        """Whether this side's own `setup` put it there, from the checkout."""
        if not file.startswith(f"{side.folder}/"):
            return False
        top = name.partition(".")[0]
        if top not in self._touched or path in self._suite or _same(side.tree / path, file):
            return True
        if path not in self._changed:  # Else it is a release, which may never load what changed.
            return top in side.provides
        # A build may rewrite or compile a file, but then it must have run on this very source.
        stale = any(_same(other.tree / path, file) for other in self._sides)
        return top in side.provides and not side.reused and not stale

    def _is_foreign_copy(self, side: Side, file: str, path: str) -> bool:
        """The name alone proves nothing, since examples and test data borrow those of libraries."""
        if _same(side.tree / path, file):
            return False
        if file.endswith(f"/{path}"):
            return True
        # Code that the change vendors, or stops vendoring, is a copy of the installed library.
        edited = all(path in each.files for each in self._sides)
        return edited and any(_same(other.tree / path, file) for other in self._sides)


def _wrong_copy(side: Side, name: str, file: str, path: str) -> UserError:
    return UserError(
        f"On {side.name}, {name} was loaded from {file} and not from the checkout's {path}, so the "
        "change would not be measured. Uninstall that copy, or have `setup` install the checkout."
    )


def _same(source: Path, file: str) -> bool:
    return source.is_file() and Path(file).is_file() and filecmp.cmp(source, file, shallow=False)


def _changed_packages(files: Collection[str], changed: Collection[str]) -> dict[str, str]:
    """Changed modules under a folder that is not on the import path, by their likely names."""
    found = {}
    for path in changed:
        parts = Path(path).with_suffix("").parts
        inside = len(parts) > 2 and f"{parts[0]}/{parts[1]}/__init__.py" in files
        if path.endswith(".py") and inside and f"{parts[0]}/__init__.py" not in files:
            found[".".join(parts[1:]).removesuffix(".__init__")] = path
    return found


def _likely_modules(files: Collection[str]) -> Iterator[tuple[str, str]]:
    """The name and path of each file that is in a package, or under a `src` at any depth."""
    for path in (each for each in files if each.endswith(".py")):
        root = folder = posixpath.dirname(path)
        while root and f"{root}/__init__.py" in files:
            root = posixpath.dirname(root)
        if "/src/" in f"{root}/":
            root = f"{root}/".rpartition("/src/")[0] + "/src"
        elif root == folder:
            continue
        name = path[len(root) : -len(".py")].strip("/").removesuffix("/__init__")
        yield name.replace("/", "."), path
