"""Finding and reading the settings in a repository."""

import os
from pathlib import Path

from drcompile.config import Settings, parse_settings, settings_file
from drcompile.git.run import read_file, try_git


def settings_at(repo: Path, commit: str, directory: str, where: str = "") -> Settings | None:
    """Read the settings of the project in `directory`. In errors, `where` follows the file."""
    file = settings_file(directory)
    data = read_file(repo, commit, file)
    return None if data is None else parse_settings(data, file + where, directory)


def files_with_settings(repo: Path, commit: str | None = None) -> list[str]:
    """List the subfolders' files that have `[tool.drcompile]`, in a commit or the working tree."""
    pattern = r"^[[:space:]]*\[tool\.drcompile[].]"
    where = [pattern, commit] if commit else ["--untracked", "-e", pattern]
    found = try_git(repo, "grep", "-lzE", *where, "--", "*/pyproject.toml").stdout
    return [name.removeprefix(f"{commit}:") for name in os.fsdecode(found).split("\0") if name]
