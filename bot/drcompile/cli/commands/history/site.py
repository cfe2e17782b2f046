"""`drcompile history site`."""

from pathlib import Path
from typing import Annotated

import typer

from drcompile.cli.commands.history.options import Remote, open_history, recorded_trend
from drcompile.cli.commands.history.site_folder import check_folder, fill
from drcompile.cli.options import ConfigFile
from drcompile.cli.output import print_err, print_out
from drcompile.errors import UserError
from drcompile.git.run import git_or_none
from drcompile.render.html.dashboard.links import web_address
from drcompile.render.html.dashboard.site import dashboard
from drcompile.text import counted

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")]
RepoUrl = Annotated[
    str | None,
    typer.Option(
        "--repo-url", metavar="URL", help="Link to this repository, and not to the git remote's."
    ),
]


def site(
    folder: Folder, remote: Remote = None, repo_url: RepoUrl = None, config: ConfigFile = None
) -> None:
    """Write the history as a static dashboard. Other files in DIR are left alone."""
    check_folder(folder)
    project, store = open_history(config, remote)
    url = _linked_repository(project.repo, remote, repo_url)
    trend = recorded_trend(store, remote)
    fill(folder, dashboard(trend, project.settings, url))
    if url is None:
        print_err(
            "No git remote has a web address, so commits have no links. Give one: --repo-url URL."
        )
    print_out(f"Wrote {folder / 'index.html'}, from {counted(len(trend.entries), 'record')}.")


def _linked_repository(repo: Path, remote: str | None, given: str | None) -> str | None:
    if given is not None:
        if url := web_address(given):
            return url
        raise UserError("--repo-url takes an address such as https://github.com/OWNER/REPO.")
    # In a clone of a fork, the pull requests are upstream's.
    names = filter(None, (remote, "upstream", "origin"))
    addresses = (
        web_address(git_or_none(repo, "config", f"remote.{name}.url") or "") for name in names
    )
    return next(filter(None, addresses), None)
