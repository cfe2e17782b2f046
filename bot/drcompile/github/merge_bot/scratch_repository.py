"""Picks and reverts commits in a temporary repository. It checks nothing out, so nothing runs."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.checkout import BOT_IDENTITY
from drcompile.git.run import git, hide_url_passwords, try_git
from drcompile.github.actions.runner import Runner
from drcompile.github.api import git_remote


class ConflictError(Exception):
    """A change does not apply to these files."""

    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(files)
        self.files = files


class ScratchRepository:
    """Holds a few commits of GitHub's repository, and downloads only the files to merge."""

    def __init__(self, runner: Runner, folder: Path) -> None:
        self._folder, self._variables = folder, BOT_IDENTITY | git_remote.credential(runner)

    def git(self, *args: str, data: str = "", variables: Mapping[str, str] | None = None) -> str:
        variables = self._variables | dict(variables or {})
        encoded = data.encode(errors="surrogateescape")
        return git(self._folder, *args, variables=variables, data=encoded)

    def tree(self, revision: str) -> str:
        return self.git("rev-parse", f"{revision}^{{tree}}")

    def apply(self, before: str, after: str, onto: str) -> str:
        """Make the change from the tree `before` to the tree `after` in the tree `onto`."""
        # `merge-tree` can be told the merge base only from git 2.40.
        base = self.commit(before, None, "Before")
        sides = (self.commit(tree, base, "Side") for tree in (onto, after))
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        done = try_git(self._folder, "merge-tree", *options, *sides, variables=self._variables)
        tree, *files = os.fsdecode(done.stdout).rstrip("\0").split("\0")
        if done.returncode == 1 and tree:
            raise ConflictError(files)
        if done.returncode:
            raise UserError(f"git could not merge: {os.fsdecode(done.stderr).strip()[-600:]}")
        return tree

    def revert(self, commits: Sequence[str], onto: str) -> str:
        """Undo these commits, newest first, in the tree `onto`."""
        for commit in commits:
            onto = self.apply(self.tree(commit), self.tree(f"{commit}^"), onto)
        return onto

    def commit(self, tree: str, parent: str | None, message: str, author_of: str = "") -> str:
        """Make a commit by the bot, or by the author of another commit."""
        author = {}
        if author_of:
            fields = self.git("log", "-1", "--format=%an%x00%ae%x00%aI", author_of).split("\0")
            names = (f"GIT_AUTHOR_{name}" for name in ("NAME", "EMAIL", "DATE"))
            author = dict(zip(names, fields, strict=True))
        parents = ("-p", parent) if parent else ()
        command = ("commit-tree", "--no-gpg-sign", *parents, tree)
        return self.git(*command, data=message, variables=author)

    def push(self, moves: Mapping[str, tuple[str, str]]) -> str | None:
        """Move each branch from its first commit to its second, or none. Return git's refusal.

        An empty first commit means that the branch must not exist.
        """
        leases = [f"--force-with-lease=refs/heads/{x}:{old}" for x, (old, _) in moves.items()]
        refspecs = [f"{new}:refs/heads/{branch}" for branch, (_, new) in moves.items()]
        command = ("push", "-q", "--atomic", "--no-thin", *leases, "origin", *refspecs)
        done = try_git(self._folder, *command, variables=self._variables)
        refusal = hide_url_passwords(os.fsdecode(done.stderr).strip())[-700:]
        return refusal if done.returncode else None


@contextlib.contextmanager
def scratch_repository(
    runner: Runner, commits: Sequence[str], depth: int = 2
) -> Iterator[ScratchRepository]:
    """Fetch these commits and their parents, or as much more of their history as `depth` says."""
    with tempfile.TemporaryDirectory(prefix="drcompile-") as name:
        folder = Path(name)
        git(folder, "init", "-q", "--bare", "--template=")
        options = ["--filter=blob:none", f"--depth={depth}"]
        git_remote.fetch(runner, folder, options, list(dict.fromkeys(commits)))
        yield ScratchRepository(runner, folder)
