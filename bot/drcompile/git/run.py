"""Running git, and the common queries about a repository."""

import logging
import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from drcompile.errors import UserError
from drcompile.text import storable

logger = logging.getLogger(__name__)

# Set inside git hooks, where they would point every command at the user's index.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_HUNK = r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@.*\n((?:-.*\n)*)"


def try_git(
    repo: Path, *args: str, variables: Mapping[str, str] | None = None, data: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run git without hooks or prompts, and return the result even if it fails."""
    environment = {key: value for key, value in os.environ.items() if key not in _REDIRECTS}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    command = ["git", "-C", str(repo), "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0"]
    command += _workspace_options(repo)
    try:
        done = subprocess.run([*command, *args], capture_output=True, env=environment, input=data)
    except FileNotFoundError:
        raise UserError("git is not installed. Install it: `sudo apt-get install git`.") from None
    if done.returncode:
        shown, stderr = (
            hide_url_passwords(text) for text in (" ".join(args), os.fsdecode(done.stderr))
        )
        logger.debug(
            "git %r in %s exited with status %d: %r", shown, repo, done.returncode, stderr[-800:]
        )
    return done


def hide_url_passwords(text: str) -> str:
    """Replace the user name and password of each URL in the text."""
    return re.sub(r"://[^/@\s]+@", "://***@", text)


def _workspace_options(repo: Path) -> list[str]:
    """Return options that let a container job use the workspace, which another user owns.

    Git checks the owner only of a repository that it has to search for. Before 2.38 it ignores
    `safe.directory` on the command line.
    """
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if not workspace or not repo.is_relative_to(workspace) or not (repo / ".git").exists():
        return []
    return [f"--git-dir={repo / '.git'}", f"--work-tree={repo}"]


def git(
    repo: Path, *args: str, variables: Mapping[str, str] | None = None, data: bytes = b""
) -> str:
    """Run git and return its output. Raises UserError if it fails."""
    done = try_git(repo, *args, variables=variables, data=data)
    if done.returncode:
        raise UserError(f"`git {' '.join(args)}` failed: {os.fsdecode(done.stderr).strip()[-800:]}")
    return os.fsdecode(done.stdout).rstrip("\n")


def git_or_none(repo: Path, *args: str) -> str | None:
    """Run git and return its output, or None if it fails."""
    done = try_git(repo, *args)
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def find_repository(folder: Path) -> Path:
    """Find the top folder of the checkout that contains this folder."""
    done = try_git(folder, "rev-parse", "--show-toplevel")
    if done.returncode:
        message = os.fsdecode(done.stderr).strip().removeprefix("fatal: ")
        raise UserError(
            f"git finds no checkout at {folder}: {message}. Run this inside your project."
        )
    return Path(os.fsdecode(done.stdout).rstrip("\n"))


def try_resolve(repo: Path, name: str) -> str | None:
    """Return the SHA of the commit with this name, or None if there is none."""
    return git_or_none(
        repo, "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}"
    )


def resolve(repo: Path, name: str) -> str:
    """Return the SHA of the commit with this name. Raises UserError if there is none."""
    commit = try_resolve(repo, name)
    if commit is None and name == "HEAD":
        raise UserError("This repository has no commit yet. Commit your work first.")
    if commit is None:
        raise UserError(f'This repository has no commit "{name}". Check the name, or fetch it.')
    return commit


def default_branch(repo: Path) -> str:
    """Guess the default branch, preferring that of the remote `upstream`, then `origin`."""
    remotes = ("upstream", "origin")
    names = [f"{remote}/{branch}" for remote in remotes for branch in ("HEAD", "main", "master")]
    for name in (*names, "main", "master", "trunk"):
        if try_resolve(repo, name):
            return git_or_none(repo, "rev-parse", "--abbrev-ref", name) or name
    raise UserError(
        "Cannot tell the default branch. Name it: `drcompile compare BASE`. "
        "In a clone of one branch, fetch it first: `git fetch origin main:main`."
    )


def merge_base(repo: Path, base: str, head: str) -> str:
    """Return the merge base of two commits. Raises UserError if they have none."""
    commit = git_or_none(repo, "merge-base", resolve(repo, base), resolve(repo, head))
    if commit is None:
        shallow = git_or_none(repo, "rev-parse", "--is-shallow-repository") == "true"
        advice = (
            "The clone is shallow: run `git fetch --unshallow`." if shallow else "Name another."
        )
        raise UserError(f"{base} and {head} have no merge base. {advice}")
    return commit


def read_file(repo: Path, commit: str, path: str) -> bytes | None:
    """Return a file's content at a commit, or None if the commit has no such file."""
    done = try_git(repo, "cat-file", "blob", f"{commit}:{path}")
    return None if done.returncode else done.stdout


def list_files(repo: Path, commit: str) -> dict[str, str]:
    """Map each path of a commit to its mode and object, as "MODE TYPE ID"."""
    entries = git(repo, "ls-tree", "-r", "-z", "--full-tree", commit).split("\0")
    return {entry.partition("\t")[2]: entry.partition("\t")[0] for entry in entries if entry}


def grep(
    repo: Path,
    pattern: str,
    paths: Sequence[str],
    commits: Collection[str] = (),
    *,
    ignore_case: bool = False,
) -> list[tuple[str, str]]:
    """Return each matching line after its file's path, in these commits or the working tree."""
    options = ["-zIE", "--no-color", "--no-line-number", "--no-column", *["-i"] * ignore_case]
    where = ["-e", pattern, *commits] if commits else ["--untracked", "-e", pattern]
    done = try_git(repo, "grep", *options, *where, "--", *paths)
    if done.returncode > 1:
        raise UserError(f"git could not search the files: {os.fsdecode(done.stderr).strip()}")
    found = re.findall(r"([^\0]*)\0(.*)\n", os.fsdecode(done.stdout))
    return [(name.partition(":")[2] if commits else name, line) for name, line in found]


def submodules_in(files: Mapping[str, str]) -> dict[str, str]:
    """Map each submodule among these files to the commit that it is pinned at."""
    return {path: entry.split()[2] for path, entry in files.items() if " commit " in entry}


def changed_lines(repo: Path, base: str, head: str) -> dict[str, list[tuple[int, int]]]:
    """For each Python file, the lines at head that differ."""
    options = ("-U0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "-M")
    diff = git(repo, "-c", "core.quotePath=false", "diff", *options, base, head, "--", "*.py")
    changes: dict[str, list[tuple[int, int]]] = {}
    for section in re.split(r"^diff --git ", diff, flags=re.MULTILINE):
        named = re.search(r"^\+\+\+ (?!/dev/null)(.*?)\t?$", section, re.MULTILINE)
        if named:
            hunks = re.findall(_HUNK, f"{section}\n", re.MULTILINE)
            path = storable(named[1])
            changes[path] = [
                _lines_of(int(start), int(added or 1), removed) for start, added, removed in hunks
            ]
    return changes


def _lines_of(start: int, added: int, removed: str) -> tuple[int, int]:
    """Return a hunk's first and last line at head.

    A deletion is assigned to the line before it, but a deleted decorator to the function after it.
    """
    if re.search(r"^-\s*@.*\n\Z", removed, re.MULTILINE):
        return (start, start + added) if added else (start + 1, start + 1)
    return start, start + max(added - 1, 0)
