"""Where a build put copies of the checkout's files, and how a change carries over to them."""

import filecmp
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from drcompile.measure.environments import site_packages
from drcompile.measure.import_roots import import_roots


class RebuildError(Exception):
    """The merge base's build cannot stand for head's. The message says why."""


@dataclass(frozen=True)
class Mirror:
    source: PurePosixPath
    """A folder of the checkout."""
    copy: Path

    def place_of(self, path: str) -> Path | None:
        inside = PurePosixPath(path).is_relative_to(self.source)
        return self.copy / PurePosixPath(path).relative_to(self.source) if inside else None


class Mirrors:
    """Found by content, so that it holds for any build back end and any mapping of folders."""

    def __init__(
        self, folder: Path, tracked: Mapping[str, str], dependencies: Collection[str]
    ) -> None:
        self._tree, self._tracked = folder / "tree", tracked
        self._sites = site_packages(folder)
        self._roots = {PurePosixPath(root) for root in import_roots(self._tree)}
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._extensions: dict[str, list[Path]] = defaultdict(list)
        # Code that the project vendors is a copy of a dependency, and not the other way round.
        self._foreign = {file for site in self._sites for file in _files_of(dependencies, site)}
        for file in built_files(folder, tracked):
            if str(file) in self._foreign:
                continue
            if file.suffix in (".so", ".pyd"):
                self._extensions[file.name.partition(".")[0]].append(file)
            elif file.suffix in (".py", ".pyi", ".md", ".rst") and not file.is_symlink():
                self._by_size[file.stat().st_size].append(file)
        self._held: dict[Mirror, set[PurePosixPath]] = defaultdict(set)
        """For each mirror, the checkout's folders from which it has a file."""
        for path in tracked:
            if path.endswith(".py"):
                self._learn(PurePosixPath(path))
        self._usual = {Mirror(root, site) for root in self._roots for site in self._sites}

    def _twins(self, path: str) -> list[Path]:
        source = self._tree / path
        size = source.stat().st_size if source.is_file() else 0
        # Empty files are all alike.
        return [f for f in self._by_size.get(size, ()) if size and filecmp.cmp(source, f, False)]

    def _learn(self, path: PurePosixPath) -> None:
        for twin in self._twins(str(path)):
            if twin.name != path.name:
                continue
            source, copy = path.parent, twin.parent
            while source.name and source.name == copy.name:
                source, copy = source.parent, copy.parent
            # Unrelated packages have a small file in common now and then.
            if source != path.parent or source in self._roots or self._alike(source, copy):
                self._held[Mirror(source, copy)].update(path.parents)

    def _alike(self, source: PurePosixPath, copy: Path) -> bool:
        own = {file.name for file in (self._tree / source).glob("*.py")}
        return 2 * sum((copy / name).exists() for name in own) > len(own)

    def places(self, path: str) -> set[Path]:
        """Where a copy of this file is, or would be."""
        found = {mirror.place_of(path) for mirror in (*self._held, *self._usual)}
        # Under `overlay`, a dependency has the very names that the checkout has.
        return {place for place in found if place and str(place) not in self._foreign}

    def copies(self, path: str) -> set[Path]:
        """Those of a file that the change edits or deletes."""
        source = PurePosixPath(path)
        for built in self._extensions.get(source.stem, ()):
            if built.parent.name == source.parent.name or built.parent in self._sites:
                raise RebuildError(f"{path} is compiled into {built.name}")
        # A link back to the file follows it, but one into an installer's cache is a copy.
        found = {p for p in self.places(path) if p.is_file() and p.resolve() != self._tree / path}
        if not all(filecmp.cmp(self._tree / path, copy, shallow=False) for copy in found):
            raise RebuildError(f"the installed {path} is not a plain copy")
        for twin in set(self._twins(path)) - found if path.endswith(".py") else ():
            # It may be the copy of another file with the same text, such as a licence header.
            others = self.origins([str(twin)]) - {path}
            if not found or self._tracked[path] not in {self._tracked[each] for each in others}:
                raise RebuildError(f"{path} is installed under another name")
        return found

    def new_copies(self, path: str) -> set[Path]:
        """Where the build would put a file that the change adds."""
        known = next(p for p in PurePosixPath(path).parents if (self._tree / p).is_dir())
        found = set()
        for mirror, folders in self._held.items():
            place = mirror.place_of(path)
            if place is None or not path.endswith((".py", ".pyi")):
                continue
            if known == mirror.source and not (mirror.copy / "__init__.py").exists():
                continue  # A new top-level name is found in the checkout, last on the path.
            if known in folders or (mirror.place_of(f"{known}/__init__.py") or place).exists():
                found.add(place)
        for place in found:
            if place.exists():
                raise RebuildError(f"{path} replaces a file that the build makes")
        # Such as a tree of links to each file, or a package that has only an empty file so far.
        for place in self.places(f"{known}/__init__.py") if known not in self._roots else ():
            if os.path.lexists(place) and place.parent.resolve() != self._tree / known:
                found.add(place.parent / PurePosixPath(path).relative_to(known))
        return found

    def origins(self, files: Collection[str]) -> set[str]:
        """The tracked paths that these files are, or may be copies of."""
        found = set()
        for file in files:
            for mirror in (Mirror(PurePosixPath(), self._tree), *self._held, *self._usual):
                if file.startswith(prefix := f"{mirror.copy}/"):
                    found.add(posixpath.normpath(f"{mirror.source}/{file[len(prefix) :]}"))
            if "/site-packages/" not in file and not file.startswith(f"{self._tree}/"):
                # A build that goes through a source distribution runs in a copy of the checkout.
                parts = file.split("/")
                found.update("/".join(parts[start:]) for start in range(1, len(parts)))
        return found & self._tracked.keys()


def _files_of(packages: Collection[str], site: Path) -> Iterator[str]:
    for record in site.glob("*.dist-info/RECORD"):
        if re.sub(r"[_.]+", "-", record.parent.name.partition("-")[0]).lower() in packages:
            for line in record.read_text(errors="replace").splitlines():
                yield f"{site}/{line.partition(',')[0]}"


def built_files(
    folder: Path, tracked: Collection[str], within: Collection[str] = ()
) -> Iterator[Path]:
    """What `setup` left in a side's folder, or only in these parts of it."""
    skipped = {".git", "__pycache__"}
    for top in (folder / name for name in within or os.listdir(folder)):
        for parent, folders, names in os.walk(top):
            inside = Path(parent).relative_to(top) if top.name == "tree" else None
            # A tracked folder is a submodule.
            folders[:] = [f for f in folders if f not in skipped and not _has(tracked, inside, f)]
            yield from (Path(parent, name) for name in names if not _has(tracked, inside, name))


def _has(tracked: Collection[str], folder: Path | None, name: str) -> bool:
    return folder is not None and str(folder / name) in tracked
