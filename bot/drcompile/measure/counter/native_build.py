"""Building the shipped C sources on first use, into the user's cache."""

import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from drcompile.errors import UserError

SOURCES = Path(__file__).parent / "native"

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drcompile"


def find_compiler() -> str:
    compiler = shutil.which("gcc") or shutil.which("cc")
    if compiler is None:
        raise UserError(
            "There is no C compiler to build the counter with. "
            "Install one: `sudo apt-get install gcc libc6-dev`."
        )
    return compiler


def built_once(name: str, inputs: bytes, build: Callable[[str, Path], None]) -> Path:
    """Return the cached folder for these inputs. If it is missing, `build` fills it first.

    `build` is given the C compiler and the folder.
    """
    folder = cache_folder() / f"{name}-{hashlib.sha256(inputs).hexdigest()[:16]}"
    if folder.is_dir():
        return folder
    compiler = find_compiler()
    logger.debug("Building %s with %s", folder, compiler)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            # Rename it at the end, so that a killed build never looks like a finished one.
            staged = Path(scratch, name)
            staged.mkdir()
            build(compiler, staged)
            staged.rename(folder)
    except OSError as error:
        if not folder.is_dir():  # Else another run won the race.
            raise UserError(
                f"Cannot write the counter to {folder.parent} ({error.strerror}). "
                "Set XDG_CACHE_HOME to a folder you can write to."
            ) from None
    return folder


def build_allocator() -> Path:
    """Build native/allocator.c on first use, and return the library's path."""
    source = SOURCES / "allocator.c"

    def build(compiler: str, folder: Path) -> None:
        command = [compiler, "-O2", "-shared", "-fPIC", str(source), "-o", f"{folder}/allocator.so"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise UserError(
                f"The allocator did not build:\n{done.stderr.strip()[-1500:]}\n"
                "Install gcc and libc6-dev."
            )

    inputs = source.read_bytes() + os.uname().machine.encode()
    return built_once("allocator", inputs, build) / "allocator.so"
