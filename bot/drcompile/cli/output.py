"""Where commands write: the terminal, files and the exit status."""

import contextlib
import os
import re
import sys
from pathlib import Path

from rich.console import Console, RenderableType

from drcompile.errors import UserError
from drcompile.models.report import Outcome
from drcompile.text import printable

EXIT_ERROR = 2
STATUS: dict[Outcome, int] = {"pass": 0, "blocked": 1, "error": EXIT_ERROR}
PIPE_WIDTH = 120


def sanitize(lines: str) -> str:
    """Change text so that neither a terminal nor an Actions runner takes it for a command."""
    return re.sub(r"(?m)^(\s*:)(?=:)|(##)(?=\[)", r"\g<0> ", printable(lines))


def print_out(*things: RenderableType) -> None:
    """Print text or Rich objects to standard output."""
    width = None if sys.stdout.isatty() else PIPE_WIDTH
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    with console.capture() as captured:
        for thing in things:
            console.print(thing, soft_wrap=isinstance(thing, str))
    shown = captured.get()
    if not console.is_terminal:
        shown = sanitize("".join(f"{line.rstrip()}\n" for line in shown.splitlines()))
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(shown.encode(encoding, "replace").decode(encoding), end="", flush=True)
    except BrokenPipeError:
        # As in `| head`. The output files and the exit status must still be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_err(message: str) -> None:
    """Print a line to standard error."""
    print(sanitize(message), file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    """Print an error message to standard error."""
    print_err(f"error: {message}")


def check_writable(*paths: Path | None) -> None:
    """Refuse output paths that cannot be written, before minutes are spent on measuring."""
    for path in filter(None, paths):
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise UserError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UserError(f"Cannot write {path}: permission denied. Name another file.")


def clear_outputs(*paths: Path | None) -> None:
    """Remove older results, which would be mistaken for this run's if it were stopped."""
    check_writable(*paths)
    for path in filter(None, paths):
        with contextlib.suppress(OSError):  # `write` says what is wrong.
            if path.is_file() and not path.absolute().is_relative_to("/dev"):
                path.resolve().unlink()


def write(path: Path, content: str) -> None:
    """Write a file atomically, so that a killed run leaves nothing that looks like a result."""
    data = content.encode(errors="replace")
    target = path.resolve()
    partial = target.with_name(f".{target.name[:200]}.{os.getpid()}.partial")
    try:
        if path.exists() and not path.is_file():  # A device or a pipe.
            path.write_bytes(data)
            return
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
