"""Runs git against the repository on GitHub, without storing the token."""

import base64
from collections.abc import Sequence
from pathlib import Path

from drcompile.git.run import git
from drcompile.github.actions.runner import Runner
from drcompile.history.data_branch import retry_fetch


def url(runner: Runner) -> str:
    return f"{runner.repository_url}.git"


def credential(runner: Runner) -> dict[str, str]:
    """Return git's environment variables for the token, keeping it out of files and arguments."""
    secret = base64.b64encode(f"x-access-token:{runner.need('DRCOMPILE_TOKEN')}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"http.{url(runner)}.extraheader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
    }


def fetch(runner: Runner, repo: Path, options: Sequence[str], wanted: Sequence[str]) -> None:
    """Fetch the `wanted` commits or refspecs from GitHub."""
    git(repo, "config", "remote.origin.url", url(runner))
    command = ("fetch", "-q", "--no-tags", "--no-recurse-submodules", *options, "origin", *wanted)
    retry_fetch(git)(repo, *command, variables=credential(runner))
