"""Writing a commit's files into a side's private tree."""

import os
from collections.abc import Collection
from pathlib import Path

from drcompile.errors import UserError
from drcompile.git.checkout import init_with_alternates
from drcompile.git.lfs import NO_FILTER, LargeFiles
from drcompile.git.run import git, git_or_none, list_files, submodules_in, try_git, try_resolve

_CHECKOUT = ("-c", "core.autocrlf=false", *NO_FILTER, "--literal-pathspecs", "checkout", "-q")


class Trees:
    """Makes private trees from `store`. `repo` is the user's checkout."""

    def __init__(self, store: Path, repo: Path, commits: Collection[str]) -> None:
        self._store, self._repo = store, repo
        self.large_files = LargeFiles(store, repo, commits)

    def check_out(self, commit: str, tree: Path) -> None:
        """Check out a commit into a new folder, with its submodules and Git LFS files."""
        init_with_alternates(self._store, tree)
        git(tree, *_CHECKOUT, "--detach", commit)
        files = list_files(tree, commit)
        self._finish(commit, files, tree)
        for path, submodule_commit in (
            submodules_in(files).items() if ".gitmodules" in files else ()
        ):
            self._check_out_submodule(path, submodule_commit, tree)

    def write(self, commit: str, paths: Collection[str], tree: Path) -> None:
        """Put these files of `commit` into a tree that is checked out already."""
        if paths:
            options = ("--pathspec-from-file=-", "--pathspec-file-nul")
            git(tree, *_CHECKOUT, commit, *options, data=os.fsencode("\0".join(paths)))
            self._finish(commit, paths, tree)

    def _finish(self, commit: str, paths: Collection[str], tree: Path) -> None:
        self.large_files.fill_in(tree, commit, paths)
        for path in paths:
            if os.path.islink(f"{tree}/{path}"):
                self._keep_inside(path, tree)

    def _keep_inside(self, path: str, tree: Path) -> None:
        """Point a link to a tracked file of the user's checkout at the side's own copy."""
        link, repo = tree / path, os.path.realpath(self._repo)
        if Path(os.path.normpath(link.parent / link.readlink())).is_relative_to(tree):
            return
        target = Path(os.path.normpath(Path(repo, path).parent / link.readlink()))
        # Links within the checkout stay unresolved, so that each side follows its own version.
        top = next(
            (folder for folder in (target, *target.parents) if os.path.realpath(folder) == repo),
            None,
        )
        real = Path(repo, target.relative_to(top)) if top else Path(os.path.realpath(target))
        if not real.is_relative_to(repo):
            return
        inside = real.relative_to(repo)
        tracked = git_or_none(self._repo, "--literal-pathspecs", "ls-files", "--", str(inside))
        if tracked or os.path.lexists(tree / inside):
            link.unlink()
            link.symlink_to(os.path.relpath(tree / inside, link.parent))

    def _check_out_submodule(self, path: str, commit: str, tree: Path) -> None:
        """Check out a submodule from the user's copy of it if possible, or else download it."""
        original = self._repo / path
        sources = (original, self._store) if (original / ".git").exists() else ()
        if source := next((repo for repo in sources if try_resolve(repo, commit)), None):
            Trees(source, original, [commit]).check_out(commit, tree / path)
            return
        done = try_git(tree, "submodule", "update", "--init", "--recursive", "--", path)
        if done.returncode:
            raise UserError(
                f"Cannot get the submodule {path} at {commit[:7]}: "
                f"{done.stderr.decode(errors='replace').strip()[-400:]}\n"
                "Fetch that commit in your checkout of the submodule, and try again."
            )
