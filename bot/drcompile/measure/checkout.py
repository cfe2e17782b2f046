"""Private copies of commits. They borrow the user's objects, and leave no trace there."""

import shutil
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.git import ask, git, list_files, resolve, try_git, try_resolve

NOBODY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "drcompile"), ("EMAIL", "drcompile@localhost"))
}


def git_path(repo: Path, name: str) -> Path:
    return (repo / git(repo, "rev-parse", "--git-path", name)).resolve()


def borrow(source: Path, folder: Path) -> None:
    """Make an empty repository that reads `source`'s objects. A worktree would be listed."""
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
    if url := ask(source, "config", "remote.origin.url"):
        git(folder, "config", "remote.origin.url", url)


def fetch_missing_files(repo: Path, commit: str) -> None:
    """A partial clone fetches files on first use, but only for itself, not for a borrower."""
    if ask(repo, "config", "--get-regexp", r"^remote\..*\.promisor$"):
        empty = git(repo, "hash-object", "-t", "tree", "--stdin")
        git(repo, "diff", "--shortstat", empty, commit)


def snapshot(repo: Path, store: Path) -> str:
    """Commit the working tree, untracked files included, in `store`. HEAD itself if it is clean."""
    head = resolve(repo, "HEAD")
    index = store / ".git/snapshot-index"
    if (own_index := git_path(repo, "index")).exists():
        shutil.copy2(own_index, index)
    # The user's own settings for line ends and filters apply, but all writes go to `store`.
    private = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(store / ".git/objects")}
    git(repo, "-c", "core.splitIndex=false", "add", "--all", variables=private)
    tree = git(repo, "-c", "core.splitIndex=false", "write-tree", variables=private)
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
        variables=NOBODY,
    )


def check_out(store: Path, commit: str, folder: Path, original: Path) -> None:
    """`original` is the user's checkout, whose submodules may save a download."""
    borrow(store, folder)
    git(folder, "-c", "core.autocrlf=false", "checkout", "-q", "--detach", commit)
    if not (folder / ".gitmodules").exists():
        return
    for path, entry in list_files(folder, commit).items():
        _, kind, pinned = entry.split()
        if kind != "commit":
            continue
        if (original / path / ".git").exists() and try_resolve(original / path, pinned):
            check_out(original / path, pinned, folder / path, original / path)
            continue
        done = try_git(folder, "submodule", "update", "--init", "--recursive", "--", path)
        if done.returncode:
            raise UserError(
                f"Cannot get the submodule {path} at {pinned[:7]}: "
                f"{done.stderr.decode(errors='replace').strip()[-400:]}\n"
                "Fetch that commit in your checkout of the submodule, and try again."
            )
