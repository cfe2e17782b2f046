"""Finding and reading the settings in a repository."""

from pathlib import Path

from drcompile.config import Settings, settings_file
from drcompile.config_file import parse_settings
from drcompile.git.run import grep, read_file


def settings_at(repo: Path, commit: str, directory: str, where: str = "") -> Settings | None:
    """Read the settings of the project in `directory`. In errors, `where` follows the file."""
    file = settings_file(directory)
    data = read_file(repo, commit, file)
    return None if data is None else parse_settings(data, file + where, directory)


def files_with_settings(repo: Path, commit: str | None = None) -> list[str]:
    """List the subfolders' files that have `[tool.drcompile]`, in a commit or the working tree."""
    pattern = r"^[[:space:]]*\[tool\.drcompile[].]"
    found = grep(repo, pattern, ["*/pyproject.toml"], [commit] if commit else [])
    return list(dict.fromkeys(path for path, _ in found))
