"""Copying the merge base's build for head, if that build used no file that the change edits."""

import contextlib
import mmap
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from drcompile.git.run import git
from drcompile.measure.build.file_watch import watching
from drcompile.measure.build.inputs import is_pyproject
from drcompile.measure.environment.workspace import Workspace

# Files in the checkout are copied, since they may be written to. Above this size they are linked.
_LARGE = 2**20
_ARCHIVES = (".whl", ".zip", ".egg", ".pack", ".idx")
_HEAD = ".git/HEAD"


@contextlib.contextmanager
def reasons_to_rebuild(space: Workspace) -> Iterator[list[str]]:
    """Watch the merge base's `setup`. Yield a list that, after the block, says why head needs one.

    If the list stays empty, head's `setup` would do exactly the same.
    """
    tree, reasons = space.folder / "base/tree", list[str]()
    # pyproject.toml is always read, so its changes are judged by their content. Every git command
    # reads HEAD, and git can give a file's content without opening that file.
    paths = [_HEAD, *(path for path in space.changed if not is_pyproject(path))]
    with watching((path, tree / path) for path in paths) as used:
        yield reasons
    # Moving a folder raises no event for the files in it.
    gone = {path for path in paths if not (tree / path).exists()}
    reasons += [f"the build uses {path}" for path in sorted(used - {_HEAD} | gone)]
    if _HEAD in used and len(paths) > 1:
        reasons.append("the build uses git")


def reuse_build(space: Workspace) -> None:
    """Make head a copy of the merge base's checkout and environment, with the changed files."""
    tree, commit = space.folder / "head/tree", space.commits["head"]
    _clone(space.folder / "base", space.folder / "head")
    git(tree, "update-ref", "--no-deref", "HEAD", commit)
    space.trees.write(commit, space.changed, tree)


def _clone(source: Path, target: Path) -> None:
    """Copy a side, and replace its path wherever a file mentions it.

    The two paths have the same length, so this is safe even inside binaries.
    """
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
            elif not ((installed or file.stat().st_size > _LARGE) and _try_link(file, copy)):
                shutil.copy2(file, copy)


def _mentions(file: Path, text: bytes) -> bool:
    with file.open("rb") as opened:
        if os.fstat(opened.fileno()).st_size < _LARGE:
            return text in opened.read()
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text) >= 0


def _try_link(file: Path, copy: Path) -> bool:
    try:
        os.link(file, copy)
    except OSError:
        return False
    return True
