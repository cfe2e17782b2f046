"""Asking git about the user's repository. Nothing here writes to it."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from drcompile.errors import UserError
from drcompile.text import storable

# Set inside git hooks, where they would point every command at the user's index.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_HUNK = r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@.*\n((?:-.*\n)*)"


def try_git(
    repo: Path, *args: str, variables: Mapping[str, str] | None = None, data: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    environment = {key: value for key, value in os.environ.items() if key not in _REDIRECTS}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **(variables or {})}
    command = ["git", "-C", str(repo), "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0"]
    command += _runners_workspace(repo)
    try:
        return subprocess.run([*command, *args], capture_output=True, env=environment, input=data)
    except FileNotFoundError:
        raise UserError("git is not installed. Install it: `sudo apt-get install git`.") from None


def _runners_workspace(repo: Path) -> list[str]:
    """Options that let a container's user into a job's workspace, which the runner's user owns.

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
    done = try_git(repo, *args, variables=variables, data=data)
    if done.returncode:
        raise UserError(f"`git {' '.join(args)}` failed: {os.fsdecode(done.stderr).strip()[-800:]}")
    return os.fsdecode(done.stdout).rstrip("\n")


def git_or_none(repo: Path, *args: str) -> str | None:
    """None where git says no."""
    done = try_git(repo, *args)
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def find_repository(folder: Path) -> Path:
    done = try_git(folder, "rev-parse", "--show-toplevel")
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().removeprefix("fatal: ")
        raise UserError(f"git finds no checkout at {folder}: {said}. Run this inside your project.")
    return Path(os.fsdecode(done.stdout).rstrip("\n"))


def try_resolve(repo: Path, name: str) -> str | None:
    return git_or_none(
        repo, "rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}"
    )


def resolve(repo: Path, name: str) -> str:
    commit = try_resolve(repo, name)
    if commit is None and name == "HEAD":
        raise UserError("This repository has no commit yet. Commit your work first.")
    if commit is None:
        raise UserError(f'This repository has no commit "{name}". Check the name, or fetch it.')
    return commit


def default_branch(repo: Path) -> str:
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
    found = git_or_none(repo, "merge-base", resolve(repo, base), resolve(repo, head))
    if found is None:
        shallow = git_or_none(repo, "rev-parse", "--is-shallow-repository") == "true"
        step = "The clone is shallow: run `git fetch --unshallow`." if shallow else "Name another."
        raise UserError(f"{base} and {head} have no merge base. {step}")
    return found


def read_file(repo: Path, commit: str, path: str) -> bytes | None:
    done = try_git(repo, "cat-file", "blob", f"{commit}:{path}")
    return None if done.returncode else done.stdout


def list_files(repo: Path, commit: str) -> dict[str, str]:
    """Each path's mode and object, as "MODE TYPE ID"."""
    entries = git(repo, "ls-tree", "-r", "-z", "--full-tree", commit).split("\0")
    return {entry.partition("\t")[2]: entry.partition("\t")[0] for entry in entries if entry}


def submodules_in(files: Mapping[str, str]) -> dict[str, str]:
    """The commit that each is pinned at."""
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
            changes[path] = [_lines_of(int(at), int(n or 1), gone) for at, n, gone in hunks]
    return changes


def _lines_of(at: int, added: int, removed: str) -> tuple[int, int]:
    """A deletion marks the line before it, and a lost decorator the function after it."""
    if re.search(r"^-\s*@.*\n\Z", removed, re.MULTILINE):
        return (at, at + added) if added else (at + 1, at + 1)
    return at, at + max(added - 1, 0)
