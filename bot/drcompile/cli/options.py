"""The project that a command runs in, and the options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from drcompile.config import Settings, settings_file
from drcompile.config_file import MAX_BYTES, parse_settings
from drcompile.errors import UserError
from drcompile.git.run import find_repository
from drcompile.git.settings_files import files_with_settings
from drcompile.text import some

Patterns = Annotated[
    list[str] | None,
    typer.Option("-k", metavar="PATTERN", help="Only benchmarks that match this glob. Repeatable."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Read the settings from this TOML file."),
]
Python = Annotated[
    str | None,
    typer.Option("--python", metavar="PYTHON", help="Run in this environment, and skip `setup`."),
]


@dataclass(frozen=True)
class Project:
    """A repository and its settings."""

    repo: Path
    settings: Settings


def open_project(config: Path | None, repo: Path | None = None) -> Project:
    """Find the repository, and read its settings from `config` or the nearest pyproject.toml."""
    repo = repo or find_repository(Path.cwd())
    if config:
        if settings := _read_settings(config, str(config), ""):
            return Project(repo, settings)
        raise UserError(f"{config} has no [tool.drcompile]. Put the settings under that heading.")
    if settings := nearest_settings(repo):
        return Project(repo, settings)
    if files := files_with_settings(repo):
        raise UserError(
            f"The settings are in {some(files)}, and none are in this folder or above it. Run "
            "this in the project's folder."
        )
    return Project(repo, Settings())


def nearest_settings(repo: Path) -> Settings | None:
    """Read the first settings that are in the working folder, or above it in the repository."""
    for directory in folders_upwards(repo):
        name = settings_file(directory)
        if (repo / name).exists() and (settings := _read_settings(repo / name, name, directory)):
            return settings
    return None


def folders_upwards(repo: Path) -> list[str]:
    """The working folder and those above it, as paths in the repository. The root is last."""
    here = Path.cwd().resolve()
    inside = here.relative_to(repo.resolve()) if here.is_relative_to(repo.resolve()) else Path()
    return ["/".join(folder.parts) for folder in (inside, *inside.parents)]


def _read_settings(file: Path, source: str, directory: str) -> Settings | None:
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}. Check the name.") from None
    return parse_settings(data, source, directory)
