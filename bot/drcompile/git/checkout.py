"""Making private repositories, which read the user's objects and leave no trace in theirs."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from drcompile.git.run import git, git_or_none, list_files, resolve, submodules_in, try_git

BOT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "drcompile"), ("EMAIL", "drcompile@localhost"))
}
_PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.ignoreStat=false")
_DEPTHS = (64, 1024, 2**31 - 1)


def git_path(repo: Path, name: str) -> Path:
    """Locate a file in the repository's .git folder, which a worktree keeps elsewhere."""
    return (repo / git(repo, "rev-parse", "--git-path", name)).resolve()


def init_with_alternates(source: Path, folder: Path) -> None:
    """Make an empty repository that reads `source`'s objects.

    Unlike a worktree, it does not have to be registered in `source`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    hashing = git(source, "rev-parse", "--show-object-format")
    git(folder, "init", "-q", "--template=", f"--object-format={hashing}")
    (folder / ".git/objects/info").mkdir(exist_ok=True)
    (folder / ".git/objects/info/alternates").write_text(f"{git_path(source, 'objects')}\n")
    for name in ("shallow", "info/exclude"):
        if (path := git_path(source, name)).is_file():
            (folder / ".git" / name).parent.mkdir(exist_ok=True)
            shutil.copy(path, folder / ".git" / name)
    # Builds that take their version from a tag need them, and submodules need the remote.
    tags = git(source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (folder / ".git/packed-refs").write_text(tags + "\n" if tags else "", errors="surrogateescape")
    if url := git_or_none(source, "config", "remote.origin.url"):
        git(folder, "config", "remote.origin.url", url)


def fetch_missing_files(repo: Path, commit: str) -> None:
    """Make a partial clone download a commit's files, which a private repository cannot ask for."""
    if git_or_none(repo, "config", "--get-regexp", r"^remote\..*\.promisor$"):
        empty = git(repo, "hash-object", "-t", "tree", "--stdin")
        git(repo, "diff", "--shortstat", empty, commit)


def deepen(repo: Path, base: str, head: str, notify: Callable[[str], None]) -> None:
    """Fetch as much of a shallow clone's history as the merge base needs. No ref moves."""
    shallow_file, commits = git_path(repo, "shallow"), (resolve(repo, base), resolve(repo, head))
    remotes = sorted(git(repo, "remote").split(), key=lambda name: name != "origin")
    options = ("-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
    for depth in _DEPTHS:
        if not remotes or not shallow_file.exists() or git_or_none(repo, "merge-base", *commits):
            return
        if depth == _DEPTHS[0]:
            notify("note: The clone is shallow. Fetching its history back to the merge base.")
        wanted = (f"--depth={depth}", remotes[0], *shallow_file.read_text().split())
        if try_git(repo, "fetch", *options, *wanted).returncode:
            return


@contextlib.contextmanager
def empty_repository() -> Iterator[Path]:
    """Yield a repository with one empty commit, to compare two environments outside a project."""
    with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
        repo = Path(folder).resolve()
        git(repo, "init", "-q", "--template=")
        git(repo, "commit", "--allow-empty", "--no-gpg-sign", "-m", "Empty", variables=BOT_IDENTITY)
        yield repo


def snapshot(repo: Path, store: Path) -> str:
    """Commit the working tree, untracked files included, in `store`. Return HEAD if it is clean."""
    head = resolve(repo, "HEAD")
    submodules = _snapshot_submodules(repo, head, store)
    index = store / ".git/snapshot-index"
    index.unlink(missing_ok=True)
    if (own_index := git_path(repo, "index")).exists():
        shutil.copy2(own_index, index)
    # The user's own settings for line ends and filters apply, but all writes go to `store`.
    private = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(store / ".git/objects")}
    run = functools.partial(git, repo, *_PLAIN_INDEX, variables=private)
    # Git does not look at files with these marks. A sparse checkout's absent files keep theirs.
    entries = run("ls-files", "-v", "-z").split("\0")
    assumed = [entry[2:] for entry in entries if entry[:1].islower()]
    skipped = [
        entry[2:]
        for entry in entries
        if entry[:1] in ("s", "S") and os.path.lexists(repo / entry[2:])
    ]
    for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
        if paths:
            run("update-index", flag, "-z", "--stdin", data=os.fsencode("\0".join(paths)))
    run("add", "--all")
    for path, commit in submodules.items():
        run("update-index", "--add", "--cacheinfo", "160000", commit, path)
    tree = run("write-tree")
    if tree == git(repo, "rev-parse", f"{head}^{{tree}}"):
        return head
    return git(
        store,
        "commit-tree",
        "--no-gpg-sign",
        "-p",
        head,
        "-m",
        "Working tree",
        tree,
        variables=BOT_IDENTITY,
    )


def _snapshot_submodules(repo: Path, head: str, store: Path) -> dict[str, str]:
    """Snapshot each submodule with its uncommitted edits, which `git add` would leave out."""
    commits = {}
    for path in submodules_in(list_files(repo, head)) if (repo / ".gitmodules").exists() else ():
        if (repo / path / ".git").exists():
            with (store / ".git/objects/info/alternates").open("a") as alternates:
                alternates.write(f"{git_path(repo / path, 'objects')}\n")
            commits[path] = snapshot(repo / path, store)
    return commits
