"""What the `history` commands share."""

from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.options import Project, open_project
from drcompile.cli.output import print_err
from drcompile.errors import UserError, suggestion
from drcompile.git.run import git
from drcompile.history.store import NOTHING_YET, Store
from drcompile.models.history import BRANCH
from drcompile.trend.chain import Trend

Remote = Annotated[
    str | None,
    typer.Option("--remote", metavar="NAME", help="Use the data branch on this git remote."),
]


def open_history(config: Path | None, remote: str | None) -> tuple[Project, Store]:
    """Open the project and its history, which is local or on the git remote `remote`."""
    project = open_project(config)
    if remote is not None and remote not in (remotes := git(project.repo, "remote").split()):
        hint = suggestion(remote, remotes) or " `git remote` names them."
        raise UserError(f'This repository has no remote "{remote}".{hint}')
    store = Store(project.repo, remote)
    if other := store.passed_over():
        print_err(
            f"note: {other}/{BRANCH} has records that the branch in use lacks. "
            f"Add `--remote {other}` to use those."
        )
    return project, store


def recorded_trend(store: Store, remote: str | None) -> Trend:
    """The trend of the whole history. An empty history is an error."""
    trend = store.trend()
    if not trend.entries:
        elsewhere = "" if remote else " If CI records the history, add `--remote origin`."
        raise UserError(f"{NOTHING_YET}{elsewhere}")
    return trend
