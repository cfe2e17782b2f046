"""Finding what differs between the built sides, generated files and installed copies included."""

import filecmp
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from drcompile.measure.build.inputs import native_or_dependency_changes
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import Workspace
from drcompile.reach.decide import Changes
from drcompile.reach.source_diff import diff_source

_FOLDERS = ("tree", "venv", "tmp")
_IGNORED = {"__pycache__", ".git"}
# A larger file is not searched for its side's path, and a larger Python file is not parsed.
_MAX_BYTES = 16 * 2**20


def why_all_reached(space: Workspace, sides: Sequence[Side]) -> str | None:
    """Name a change to native code or to the environment, whose effect no probe can follow."""
    if any(side.failure for side in sides):
        return "`setup` failed"
    environments = [
        (side.relative(side.python.executable), side.python.version, side.python.packages)
        for side in sides
    ]
    if environments[0] != environments[1]:
        return "the sides have different environments"
    return next((f"{path} changed" for path in native_or_dependency_changes(space)), None)


def diff_sides(sides: Sequence[Side], reaches_all: str | None) -> Changes:
    """Compare every file of the sides. `reaches_all` is a known change that affects all."""
    # If every benchmark is counted anyway, the diff only serves to list the changed functions.
    before, after = (_list(side.folder, ["tree"] if reaches_all else _FOLDERS) for side in sides)
    sources, data, one_sided = {}, set(), set()
    for path in sorted(before.keys() | after.keys()):
        entries = before.get(path), after.get(path)
        modes = [entry.st_mode if entry else 0 for entry in entries]
        if modes[0] != modes[1]:
            one_sided.add(path)
        if any(map(stat.S_ISLNK, modes)):
            if path in one_sided or len({_link_target(side, path) for side in sides}) > 1:
                reaches_all = reaches_all or f"the link {path} changed"
        elif any(map(stat.S_ISREG, modes)) and not _is_same(sides, path, *entries):
            if path.endswith(".py") and all(not e or e.st_size <= _MAX_BYTES for e in entries):
                sources[path] = diff_source(*(_content(side, path) for side in sides))
            else:
                data.add(path)
                # Python reads these before the probe starts.
                if path.endswith((".py", ".pth")):
                    reaches_all = reaches_all or f"{path} changed"
    if one_sided and any(side.built_native_code for side in sides):
        reaches_all = reaches_all or f"native code could test for {min(one_sided)}"
    return Changes(sources, frozenset(data), frozenset(one_sided), reaches_all)


def _list(folder: Path, tops: Sequence[str]) -> dict[str, os.stat_result]:
    entries, waiting = {}, [top for top in tops if (folder / top).is_dir()]
    while waiting:
        with os.scandir(folder / (parent := waiting.pop())) as children:
            for child in children:
                if child.name not in _IGNORED:
                    entries[f"{parent}/{child.name}"] = child.stat(follow_symlinks=False)
                    if child.is_dir(follow_symlinks=False):
                        waiting.append(f"{parent}/{child.name}")
    return entries


def _is_same(
    sides: Sequence[Side], path: str, old: os.stat_result | None, new: os.stat_result | None
) -> bool:
    """Whether both sides have this content, apart from mentions of their own folders."""
    if not old or not new or old.st_size != new.st_size:
        return False
    base, head = sides
    if os.path.samestat(old, new) or filecmp.cmp(base.folder / path, head.folder / path, False):
        return True
    return old.st_size <= _MAX_BYTES and _content(base, path) == _content(head, path)


def _content(side: Side, path: str) -> bytes | None:
    file = side.folder / path
    return file.read_bytes().replace(os.fsencode(side.folder), b"/side") if file.is_file() else None


def _link_target(side: Side, path: str) -> str:
    return os.readlink(side.folder / path).replace(str(side.folder), "/side")
