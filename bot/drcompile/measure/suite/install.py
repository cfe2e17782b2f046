"""One commit's suite, and putting the same suite on both sides."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from glob import escape
from pathlib import Path, PurePosixPath

from drcompile.config import Settings
from drcompile.measure.build.file_watch import watching
from drcompile.measure.environment.bytecode import byte_compile
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.virtualenv import site_packages
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.environment.write_tree import Trees
from drcompile.resources import shipped
from drcompile.suite_files import benchmark_files, own_patterns, suite_files


@dataclass(frozen=True)
class Suite:
    commit: str
    builtin: bool
    files: tuple[str, ...]
    """Those that `suite` names."""
    pinned: dict[str, str]
    """Those and their helpers, as `git.list_files` gives them."""

    def paths(self) -> list[str]:
        """Relative to the checkout, but for the built-in files."""
        built_in = sorted(shipped("benchmarks").glob("*.py")) if self.builtin else []
        return [*map(str, built_in), *self.files]


def find_suite(commit: str, files: Mapping[str, str], settings: Settings) -> Suite:
    # A submodule is never replaced, so a change to one is measured like any other.
    pinned = {
        p: files[p] for p in sorted(suite_files(settings, files)) if " commit " not in files[p]
    }
    builtin = len(own_patterns(settings.suite)) < len(settings.suite)
    return Suite(commit, builtin, tuple(benchmark_files(settings, files)), pinned)


Versions = Mapping[str, Suite | None]
"""For each path, the suite whose version of it is wanted. None wants no such file."""


def shared_versions(
    owner: Suite, other: Suite, owners_files: Collection[str], left_out: Collection[str]
) -> Versions:
    """What both sides get while they run the benchmarks of `owner`.

    They get the files that only `other` has as well, since its side's library may need them.
    """
    folders = {str(parent) for path in owner.pinned for parent in PurePosixPath(path).parents}

    def clashes(path: str) -> bool:
        return path in folders or any(str(p) in owner.pinned for p in PurePosixPath(path).parents)

    extra = [path for path in other.pinned if path not in owners_files]
    versions = {path: None if path in left_out or clashes(path) else other for path in extra}
    return versions | dict.fromkeys(owner.pinned, owner)


class SuiteInstaller:
    """Changes the suite's files in the sides' trees, and wherever `setup` installed copies."""

    def __init__(self, space: Workspace, sides: Sequence[Side], suites: Sequence[Suite]) -> None:
        self._trees: Trees = space.trees
        self._sides, self._commits = sides, space.commits
        self._paths = {path for suite in suites for path in suite.pinned}
        self._present = {side: {p: side.files.get(p) for p in self._paths} for side in sides}
        self._copies = {
            side: {path: _installed_copies(side, path) for path in self._paths} for side in sides
        }

    def install(self, side: Side, versions: Versions) -> None:
        """Give the side these versions, and its own of the suites' other files."""
        wanted = {path: (self._commits[side.name], side.files.get(path)) for path in self._paths}
        for path, suite in versions.items():
            wanted[path] = (suite.commit, suite.pinned[path]) if suite else ("", None)
        present = self._present[side]
        due = {path: pair for path, pair in wanted.items() if pair[1] != present[path]}
        for path in due:
            for file in self._places(side, path):
                _remove(file, side.folder)
            present[path] = due[path][1]
        written = {path: commit for path, (commit, entry) in due.items() if entry}
        for commit in set(written.values()):
            self._trees.write(commit, {p for p in written if written[p] == commit}, side.tree)
        for path in written:
            for copy in self._copies[side][path] if (side.tree / path).is_file() else ():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(side.tree / path, copy)
        byte_compile({side: [file for path in written for file in self._places(side, path)]})

    @contextlib.contextmanager
    def watching_replaced(self) -> Iterator[set[tuple[str, str]]]:
        """Yields the side and path of each file that is not the side's own, once it has used it."""
        replaced = [
            ((side.name, path), each)
            for side in self._sides
            for path, entry in self._present[side].items()
            if entry != side.files.get(path)
            for file in self._places(side, path)
            for each in (file, *_byte_code(file))
        ]
        with watching(replaced) as used:
            yield used

    def _places(self, side: Side, path: str) -> list[Path]:
        return [side.tree / path, *self._copies[side][path]]


def _installed_copies(side: Side, path: str) -> list[Path]:
    """Where `setup` put this file, or would have if the side had it."""
    parts = path.split("/")
    starts = [at for at, part in enumerate(parts) if part.removesuffix(".py") in side.provides]
    places = [site.joinpath(*parts[at:]) for at in starts for site in site_packages(side.folder)]
    return [
        place
        for place in places
        if (place.is_file() if path in side.files else place.parent.is_dir())
        and not place.resolve().is_relative_to(side.tree)
    ]


def _byte_code(file: Path) -> list[Path]:
    pattern = f"__pycache__/{escape(file.stem)}.*.pyc"
    return list(file.parent.glob(pattern)) if file.suffix == ".py" else []


def _remove(file: Path, within: Path) -> None:
    """With its byte code, and with folders left empty, which would still import as packages."""
    # A pull request can make any folder a link to somewhere else.
    if not file.parent.resolve().is_relative_to(within):
        return
    for each in (file, *_byte_code(file)):
        if each.is_file() or each.is_symlink():
            each.unlink()
    for folder in (file.parent / "__pycache__", file.parent):
        with contextlib.suppress(OSError):
            os.removedirs(folder)
