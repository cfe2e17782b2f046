"""The files of one commit's suite, and installing the same version of them on both sides."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path, PurePosixPath

from drcompile.config import Settings
from drcompile.measure.build.file_watch import watching
from drcompile.measure.environment.bytecode import byte_compile
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.virtualenv import site_packages
from drcompile.measure.environment.workspace import Workspace
from drcompile.pytest_entry import PytestEntry, is_pytest, parse_entry
from drcompile.resources import shipped
from drcompile.suite_files import (
    BUILTIN_FOLDERS,
    benchmark_files,
    builtin_suites,
    matches_suite_pattern,
    own_patterns,
    suite_files,
)


@dataclass(frozen=True)
class Suite:
    """The benchmark files of one commit."""

    commit: str
    builtin: tuple[str, ...]
    """The built-in suites that it includes."""
    files: tuple[str, ...]
    """The files that `suite` names."""
    files_and_helpers: dict[str, str]
    """The same files and their helpers, as `list_files` gives them."""
    declaring: tuple[str, ...] = ()
    """Those of `files` that are imported, rather than given to pytest."""
    pytest: dict[PytestEntry, list[str]] = field(default_factory=dict)
    """The files that may have the tests of each pytest entry, if there are any."""
    prefix: str = ""
    """What goes before each benchmark's name, to say which environment it is from."""

    def paths(self) -> list[str]:
        """List the files to load: built-in ones by absolute path, others relative to the tree."""
        folders = [shipped("benchmarks") / BUILTIN_FOLDERS[name] for name in self.builtin]
        built_in = [file for folder in folders for file in sorted(folder.glob("*.py"))]
        return [*map(str, built_in), *self.declaring]


def find_suite(commit: str, files: Mapping[str, str], settings: Settings) -> Suite:
    """Pick out the suite from the files of a commit."""
    # A submodule is never replaced, so a change to one is measured like any other.
    files_and_helpers = {
        path: files[path]
        for path in sorted(suite_files(settings, files))
        if " commit " not in files[path]
    }
    builtin = builtin_suites(settings.suite)
    by_entry = {
        pattern: [
            path for path in files if matches_suite_pattern(pattern, path, settings.directory)
        ]
        for pattern in own_patterns(settings.suite)
    }
    declaring = {path for key, paths in by_entry.items() if not is_pytest(key) for path in paths}
    tests = {parse_entry(key): paths for key, paths in by_entry.items() if is_pytest(key) and paths}
    named = tuple(benchmark_files(settings, files))
    imported = tuple(path for path in named if path in declaring)
    return Suite(commit, builtin, named, files_and_helpers, imported, tests, settings.prefix)


Versions = Mapping[str, Suite | None]
"""For each path, the suite whose version to install. None means that the file must be absent."""


def shared_versions(
    owner: Suite, other: Suite, owners_files: Collection[str], left_out: Collection[str]
) -> Versions:
    """Choose the files that both sides get while they run the benchmarks of `owner`.

    They get the files that only `other` has as well, since its side's library may need them.
    """
    folders = {
        str(parent) for path in owner.files_and_helpers for parent in PurePosixPath(path).parents
    }

    def clashes(path: str) -> bool:
        """Whether the owner has a folder where this is a file, or the other way round."""
        parents = PurePosixPath(path).parents
        return path in folders or any(str(parent) in owner.files_and_helpers for parent in parents)

    extra = [path for path in other.files_and_helpers if path not in owners_files]
    versions = {path: None if path in left_out or clashes(path) else other for path in extra}
    return versions | dict.fromkeys(owner.files_and_helpers, owner)


class SuiteInstaller:
    """Changes the suite's files in the sides' trees, and wherever `setup` installed copies."""

    def __init__(self, space: Workspace, sides: Sequence[Side], paths: Collection[str]) -> None:
        """`paths` are the benchmark files and helpers of either side."""
        self._trees, self._commits = space.trees, space.commits
        self._sides = sides
        self._paths: set[str] = set()
        self._present: dict[str, dict[str, str | None]] = {side.name: {} for side in sides}
        self._copies: dict[str, dict[str, list[Path]]] = {side.name: {} for side in sides}
        self.add(paths)

    def add(self, paths: Collection[str]) -> None:
        """Take charge of these files too."""
        for path in {*paths} - self._paths:
            self._paths.add(path)
            for side in self._sides:
                self._present[side.name][path] = side.files.get(path)
                self._copies[side.name][path] = _installed_copies(side, path)

    def install(self, side: Side, versions: Versions) -> None:
        """Give the side these versions, and restore its own version of every other suite file."""
        wanted = {path: (self._commits[side.name], side.files.get(path)) for path in self._paths}
        for path, suite in versions.items():
            wanted[path] = (suite.commit, suite.files_and_helpers[path]) if suite else ("", None)
        present = self._present[side.name]
        outdated = {path: pair for path, pair in wanted.items() if pair[1] != present[path]}
        for path in outdated:
            for file in self._locations(side, path):
                _remove(file, side.folder)
            present[path] = outdated[path][1]
        written = {path: commit for path, (commit, blob) in outdated.items() if blob}
        for commit in set(written.values()):
            self._trees.write(
                commit, {path for path in written if written[path] == commit}, side.tree
            )
        for path in written:
            for copy in self._copies[side.name][path] if (side.tree / path).is_file() else ():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(side.tree / path, copy)
        byte_compile({side: [file for path in written for file in self._locations(side, path)]})

    @contextlib.contextmanager
    def watching_replaced(self) -> Iterator[set[tuple[str, str]]]:
        """Yield a set that, after the block, has the side and path of each replaced file used."""
        replaced = [
            ((side.name, path), watched)
            for side in self._sides
            for path, blob in self._present[side.name].items()
            if blob != side.files.get(path)
            for file in self._locations(side, path)
            for watched in (file, *_byte_code(file))
        ]
        with watching(replaced) as used:
            yield used

    def _locations(self, side: Side, path: str) -> list[Path]:
        return [side.tree / path, *self._copies[side.name][path]]


def locations(side: Side, path: str) -> list[Path]:
    """List the places that a side may load this file from."""
    return [side.tree / path, *_installed_copies(side, path)]


def _installed_copies(side: Side, path: str) -> list[Path]:
    """Find where `setup` installed this file, or would have if the side had it."""
    parts = path.split("/")
    starts = [
        index
        for index, part in enumerate(parts)
        if part.removesuffix(".py") in side.installed_names
    ]
    copies = [
        site.joinpath(*parts[start:]) for start in starts for site in site_packages(side.folder)
    ]
    return [
        copy
        for copy in copies
        if (copy.is_file() if path in side.files else copy.parent.is_dir())
        and not copy.resolve().is_relative_to(side.tree)
    ]


def _byte_code(file: Path) -> list[Path]:
    pattern = f"__pycache__/{escape(file.stem)}.*.pyc"
    return list(file.parent.glob(pattern)) if file.suffix == ".py" else []


def _remove(file: Path, within: Path) -> None:
    """Delete a file, its byte code and any folder left empty, which would import as a package."""
    # A pull request can make any folder a link to somewhere else.
    if not file.parent.resolve().is_relative_to(within):
        return
    for path in (file, *_byte_code(file)):
        if path.is_file() or path.is_symlink():
            path.unlink()
    for folder in (file.parent / "__pycache__", file.parent):
        with contextlib.suppress(OSError):
            os.removedirs(folder)
