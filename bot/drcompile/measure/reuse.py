"""Making head from the merge base's build, where a change touches only Python source."""

import contextlib
import mmap
import os
import shutil
from collections.abc import Collection
from glob import escape
from pathlib import Path

from drcompile.measure.build_inputs import Trace, beside_input, first_input, named_patterns
from drcompile.measure.git import git
from drcompile.measure.mirrors import Mirrors, RebuildError
from drcompile.measure.workspace import Workspace

# Larger files are linked even in the checkout, where a later build step might write to them.
_LARGE = 2**20
_ARCHIVES = (".whl", ".zip", ".egg", ".pack", ".idx")


def reuse_build(
    space: Workspace, command: str, trace: Trace, dependencies: Collection[str]
) -> list[Path]:
    """Returns the installed copies that it has replaced, which have no byte code yet.

    Raises `RebuildError`, before anything is made, if the result could differ from a build.
    """
    base, head = space.folder / "base", space.folder / "head"
    copies = _copies_to_update(space, command, trace, dependencies)
    _clone(base, head)
    tree = head / "tree"
    git(tree, "-c", "core.autocrlf=false", "checkout", "-q", "--detach", space.commits["head"])
    replaced = []
    for path, places in copies.items():
        kept = path in space.files["head"]
        for place in (head / each.relative_to(base) for each in places):
            place.unlink(missing_ok=True)  # It is a hard link to the merge base's.
            if kept:
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(tree / path, place)
                replaced.append(place)
            _forget(place)
        _forget(tree / path)
    return replaced


def _copies_to_update(
    space: Workspace, command: str, trace: Trace, dependencies: Collection[str]
) -> dict[str, set[Path]]:
    folder, files = space.folder / "base", space.files["base"]
    tree = folder / "tree"
    if not trace.complete:
        raise RebuildError("`setup` replaces its environment, so its inputs are not known")
    if not (tree / ".git").is_dir():
        raise RebuildError("`setup` removes the checkout's .git")
    mirrors = Mirrors(folder, files, dependencies)
    options = ("--name-only", "-z", "--no-renames", "--ignore-submodules")
    rewritten = set(git(tree, "diff", *options, space.commits["base"]).split("\0"))
    added = [path for path in space.changed if path not in files]
    rewritten.update(path for path in added if os.path.lexists(tree / path))
    if clash := rewritten.intersection(space.changed):
        raise RebuildError(f"`setup` writes to {min(clash)}")
    inputs = mirrors.origins(trace.files)
    source = [path for path in space.changed if path != "pyproject.toml"]
    if path := first_input(source, inputs, named_patterns(command, tree, files)):
        raise RebuildError(f"the build uses {path}")
    if path := beside_input(added, inputs):
        raise RebuildError(f"the build may use {path}")
    return {p: mirrors.copies(p) if p in files else mirrors.new_copies(p) for p in source}


def _forget(file: Path) -> None:
    """Drop its byte code, and folders left empty, which would still import as packages."""
    cache = file.parent / "__pycache__"
    for compiled in cache.glob(f"{escape(file.stem)}.*.pyc"):
        compiled.unlink()
    with contextlib.suppress(OSError):
        cache.rmdir()
    with contextlib.suppress(OSError):
        os.removedirs(file.parent)


def _clone(source: Path, target: Path) -> None:
    """The two paths are of one length, so one can replace the other even inside binaries."""
    old, new = os.fsencode(source), os.fsencode(target)
    for parent, folders, names in os.walk(source):
        here = Path(parent)
        there = target / here.relative_to(source)
        there.mkdir()
        installed = here.is_relative_to(source / "venv")
        for name in (*folders, *names):
            file, copy = here / name, there / name
            if file.is_symlink():
                os.symlink(os.readlink(os.fsencode(file)).replace(old, new), copy)
            elif not file.is_file():
                continue
            elif not name.endswith(_ARCHIVES) and name != "index" and _mentions(file, old):
                copy.write_bytes(file.read_bytes().replace(old, new))
                shutil.copystat(file, copy)
            elif not ((installed or file.stat().st_size > _LARGE) and _linked(file, copy)):
                shutil.copy2(file, copy)


def _mentions(file: Path, text: bytes) -> bool:
    with file.open("rb") as opened:
        if os.fstat(opened.fileno()).st_size < _LARGE:
            return text in opened.read()
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text) >= 0


def _linked(file: Path, copy: Path) -> bool:
    try:
        os.link(file, copy)
    except OSError:
        return False
    return True
