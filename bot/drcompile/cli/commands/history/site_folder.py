"""Putting the dashboard into a folder that may hold the user's own files."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from drcompile.cli.output import write
from drcompile.errors import UserError
from drcompile.render.html.dashboard.site import FOLDERS, signature
from drcompile.text import some


def check_folder(folder: Path) -> None:
    """Refuse a path that cannot hold the dashboard, before time is spent reading the history."""
    for path in (*folder.parents, folder, *(folder / name for name in FOLDERS)):
        if os.path.lexists(path) and not os.path.isdir(path):
            raise UserError(f"{path} is not a folder. Name another folder for the dashboard.")


def fill(folder: Path, files: Mapping[str, Callable[[], str]]) -> None:
    """Write the dashboard's files, and delete those left from an earlier dashboard."""
    taken = [
        name
        for name in files
        if os.path.lexists(folder / name) and not _was_generated(folder, name)
    ]
    if taken:
        raise UserError(
            f"{folder} already has {some(taken)}, which this command did not write, so nothing "
            f"was changed. Name another folder, such as {folder / 'history'}."
        )
    try:
        for name in FOLDERS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, make in files.items():
            write(folder / name, make())
        present = [f"{name}/{file.name}" for name in FOLDERS for file in (folder / name).iterdir()]
        for name in present:
            if name not in files and _was_generated(folder, name):
                (folder / name).unlink()
    except OSError as error:
        raise UserError(
            f"Cannot write {error.filename}: {error.strerror}. Name another folder."
        ) from None


def _was_generated(folder: Path, name: str) -> bool:
    path, wanted = folder / name, signature(name).rstrip().encode(errors="replace")
    try:
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as opened:
            return opened.read(len(wanted) + 3).removeprefix(b"\xef\xbb\xbf").startswith(wanted)
    except OSError:
        return False
