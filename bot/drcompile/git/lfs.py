"""Git LFS: a side gets a file's content if that is available, and otherwise its pointer."""

import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from drcompile.git.run import git, git_or_none, try_git

# Turns off the LFS filter, whose downloads need a credential that a private checkout lacks.
NO_FILTER = tuple(
    word
    for setting in ("process=", "smudge=", "clean=", "required=false")
    for word in ("-c", f"filter.lfs.{setting}")
)
_LINES = ("-e", r"^version https://git-lfs\.github\.com/", "-e", r"^oid sha256:[0-9a-f]{64}$")
_POINTER = re.compile(r"^\w+:([^\0]+)\x001\0version .*\n\w+:\1\0\d+\0oid sha256:(\w+)", re.M)


def download(repo: Path, commit: str, variables: Mapping[str, str] | None = None) -> None:
    """Fetch a commit's content into git-lfs's own store. Failure leaves the files as pointers."""
    if _uses_lfs(repo, commit):
        try_git(repo, "lfs", "fetch", "origin", commit, variables=variables)


class LargeFiles:
    """The LFS files of the commits that are compared. `repo` is the user's checkout."""

    def __init__(self, store: Path, repo: Path, commits: Iterable[str]) -> None:
        self._store, self._repo = store, repo
        self._objects: dict[str, dict[str, Path]] = defaultdict(dict)
        # Content on one side and a pointer on the other would read as a huge change.
        self.pointers = {
            path
            for commit in commits
            for path, content in self._objects_of(commit).items()
            if not content.is_file()
        }
        """The files that stay pointers on every side."""

    def fill_in(self, tree: Path, commit: str, paths: Collection[str]) -> None:
        """Replace the pointers among `paths`, which `tree` has from `commit`, by their content."""
        for path, content in self._objects_of(commit).items():
            if path in paths and path not in self.pointers and content.is_file():
                shutil.copyfile(content, tree / path)

    def _objects_of(self, commit: str) -> dict[str, Path]:
        if commit not in self._objects and _uses_lfs(self._store, commit):
            matches = git_or_none(
                self._store, "grep", "-znIE", "--no-color", "--all-match", *_LINES, commit
            )
            common = self._repo / git(self._repo, "rev-parse", "--git-common-dir")
            folder = (
                common / (git_or_none(self._repo, "config", "lfs.storage") or "lfs") / "objects"
            )
            for path, oid in _POINTER.findall(matches or ""):
                self._objects[commit][path] = folder / oid[:2] / oid[2:4] / oid
            if not all(content.is_file() for content in self._objects[commit].values()):
                download(self._repo, commit)
        return self._objects[commit]


def _uses_lfs(repo: Path, commit: str) -> bool:
    attributes = ":(glob)**/.gitattributes"
    return git_or_none(repo, "grep", "-qF", "filter=lfs", commit, "--", attributes) is not None
