"""The temporary folder of one measurement, and the commits in it."""

import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from drcompile.git.checkout import fetch_missing_files, init_with_alternates, snapshot
from drcompile.git.run import list_files, resolve
from drcompile.measure.environment.write_tree import Trees
from drcompile.measure.signals import uninterrupted

KEEP_VARIABLE = "DRCOMPILE_KEEP_WORKSPACE"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    """The temporary folder that holds both sides of a measurement."""

    repo: Path
    folder: Path
    commits: dict[str, str]
    """By side. A single tree has only "head"."""
    head: str
    """The user's commit for head. With uncommitted changes, `commits` has a snapshot instead."""

    @property
    def store(self) -> Path:
        """A repository that has the user's commits, and the snapshot of the working tree."""
        return self.folder / "store"

    @property
    def dirty(self) -> bool:
        """Whether head has uncommitted changes."""
        return self.commits["head"] != self.head

    @cached_property
    def files(self) -> dict[str, dict[str, str]]:
        return {side: list_files(self.store, commit) for side, commit in self.commits.items()}

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.store, self.repo, self.commits.values())

    def has_folder(self, directory: str) -> bool:
        """Whether either side has a file in this folder."""
        prefix = f"{directory}/"
        paths = (path for files in self.files.values() for path in files)
        return not directory or any(path.startswith(prefix) for path in paths)

    def check_out(self, side: str, directory: str) -> Path:
        """Write a side's files, and return their folder. It has `directory`, if only empty."""
        tree = self.folder / side / "tree"
        self.trees.check_out(self.commits[side], tree)
        (tree / directory).mkdir(parents=True, exist_ok=True)
        return tree

    @cached_property
    def changed(self) -> list[str]:
        """The paths that differ between the two sides."""
        head = self.files["head"]
        base = self.files.get("base", head)
        return sorted(
            path for path in base.keys() | head.keys() if base.get(path) != head.get(path)
        )


@contextlib.contextmanager
def workspace(repo: Path, base: str | None, head: str | None) -> Iterator[Workspace]:
    """Create a workspace, and delete it afterwards. A `head` of None is the working tree."""
    commits = {"base": resolve(repo, base)} if base else {}
    commits["head"] = user_commit = resolve(repo, head or "HEAD")
    for commit in commits.values():
        fetch_missing_files(repo, commit)
    # A runner's /tmp may be a small RAM disk, and two environments take gigabytes.
    parent = os.environ.get("RUNNER_TEMP", "")
    parent = parent if os.path.isdir(parent) else tempfile.gettempdir()
    folder = Path(tempfile.mkdtemp(prefix="drcompile-", dir=parent)).resolve()
    logger.debug("Workspace: %s", folder)
    try:
        init_with_alternates(repo, folder / "store")
        if head is None:
            commits["head"] = snapshot(repo, folder / "store")
        yield Workspace(repo, folder, commits, user_commit)
    finally:
        if os.environ.get(KEEP_VARIABLE) == "1":
            logger.warning("The workspace is kept in %s. Delete it when you are done.", folder)
        else:
            with uninterrupted():
                shutil.rmtree(folder, ignore_errors=True)
