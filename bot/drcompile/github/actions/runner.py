"""A job's environment variables, outputs and log on a GitHub Actions runner."""

import contextlib
import json
import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from drcompile.config_values import project_directory
from drcompile.errors import UserError


@dataclass(frozen=True)
class Runner:
    """The job's environment. No URL has a default, so nothing falls back on github.com."""

    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)

    def need(self, name: str) -> str:
        """Return a variable that must be set."""
        if value := self.variables.get(name, "").strip():
            return value
        raise UserError(
            f"{name} is not set. This command is for Dr. Compile's action, which `drcompile init` "
            "sets up. On your own machine, use `drcompile compare`."
        )

    @property
    def repository(self) -> str:
        return self.need("GITHUB_REPOSITORY")

    @property
    def repository_url(self) -> str:
        return f"{self.need('GITHUB_SERVER_URL').rstrip('/')}/{self.repository}"

    @property
    def run(self) -> int:
        return int(self.need("GITHUB_RUN_ID"))

    @property
    def attempt(self) -> int:
        return int(self.variables.get("GITHUB_RUN_ATTEMPT") or 1)

    @property
    def run_url(self) -> str:
        url = f"{self.repository_url}/actions/runs/{self.run}"
        return url if self.attempt == 1 else f"{url}/attempts/{self.attempt}"

    @property
    def mode(self) -> str:
        return self.variables.get("DRCOMPILE_MODE", "")

    @property
    def directory(self) -> str:
        """The folder of the settings, from the action's input."""
        try:
            return project_directory(self.variables.get("DRCOMPILE_DIRECTORY", ""))
        except ValueError as error:
            raise UserError(f"The action's input `directory`: {error}.") from None

    @property
    def github_hosted(self) -> bool:
        return self.variables.get("RUNNER_ENVIRONMENT") == "github-hosted"

    def payload(self) -> Any:
        try:
            return json.loads(Path(self.need("GITHUB_EVENT_PATH")).read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read the event: {error}. Re-run the job.") from None

    def output(self, name: str, line: str) -> None:
        self._append("GITHUB_OUTPUT", f"{name}={line}\n")

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", markdown)

    def _append(self, variable: str, text: str) -> None:
        with open(self.need(variable), "a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def log(message: str, level: Literal["warning", "error"] | None = None) -> None:
    """Print one line that the runner cannot mistake for a workflow command."""
    line = " ".join(message.split()).replace("##[", "# #[")
    prefix = f"::{level}::" if level else "drcompile: "
    print(prefix + (line.replace("%", "%25") if level else line), flush=True)


@contextlib.contextmanager
def commands_stopped() -> Iterator[None]:
    """Turn off workflow commands while a pull request's code can write to the log."""
    token = secrets.token_hex(16)
    # The runner reads stdout and stderr separately, so only one stream keeps its order.
    print(f"::stop-commands::{token}", file=sys.stderr, flush=True)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        print(f"\n::{token}::", file=sys.stderr, flush=True)
