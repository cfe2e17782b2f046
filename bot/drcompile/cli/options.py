"""The project that a command runs in, and the options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from drcompile.config import MAX_BYTES, Settings, parse_settings
from drcompile.errors import UserError
from drcompile.git.run import find_repository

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
    """Find the repository, and read its settings from `config` or its pyproject.toml."""
    repo = repo or find_repository(Path.cwd())
    file = config or repo / "pyproject.toml"
    if config is None and not file.exists():
        return Project(repo, Settings())
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}. Check the name.") from None
    settings = parse_settings(data, str(config or "pyproject.toml"))
    if config and settings is None:
        raise UserError(f"{config} has no [tool.drcompile]. Put the settings under that heading.")
    return Project(repo, settings or Settings())
