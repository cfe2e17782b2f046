"""The debug log, and the two options that help to find out why a run failed."""

import logging
import os
from typing import Annotated

import typer

from drcompile.cli.output import print_err
from drcompile.measure.environment.workspace import KEEP_VARIABLE

# Only our own logger: those of the HTTP libraries would print headers, and so the token.
_logger = logging.getLogger("drcompile")


class _Handler(logging.Handler):
    """Prints through `print_err`, since a record can quote what a pull request's code printed."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            print_err(record.getMessage())
            return
        source = record.name.removeprefix("drcompile.")
        print_err(f"debug {record.relativeCreated / 1000:.1f}s {source}: {self.format(record)}")


def start_logging() -> None:
    """Print warnings, and the debug log too if an Actions job runs with debug logging on."""
    _logger.handlers = [_Handler()]
    _logger.propagate = False
    _set_debug(os.environ.get("RUNNER_DEBUG") == "1")


def _set_debug(enabled: bool) -> None:
    if enabled:
        _logger.setLevel(logging.DEBUG)


def _set_keep_workspace(enabled: bool) -> None:
    if enabled:
        os.environ[KEEP_VARIABLE] = "1"


# These two take effect through their callbacks, so a command only has to list them.
Debug = Annotated[
    bool,
    typer.Option(
        "-v", "--debug", callback=_set_debug, help="Log each step, and all that benchmarks print."
    ),
]
KeepWorkspace = Annotated[
    bool,
    typer.Option(
        "--keep-workspace",
        callback=_set_keep_workspace,
        help="Keep the checkouts, their environments and the logs of `setup`, and say where.",
    ),
]
