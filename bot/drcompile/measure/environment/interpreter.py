"""Finding the project's Python, and choosing the environment variables that workers get."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.resources import WORKER

OLDEST_VERSION = (3, 10)

# The only variables that a worker inherits. Others could differ between runs, or be a secret.
_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", "CC", "CXX"),
    *("CUDA_HOME", "CUDA_VISIBLE_DEVICES", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HF_HOME", "HF_HUB_CACHE", "TORCH_HOME"),
)
_PINNED = {
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONUNBUFFERED": "1",
    # A forked process can hang if any of these libraries has started threads.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


@dataclass(frozen=True)
class Interpreter:
    """A Python and the packages that it has installed."""

    executable: str
    version: str
    packages: dict[str, str]
    folders: dict[str, str | None]
    """Where each package that was asked about is installed."""
    origins: dict[str, str] = field(default_factory=dict)
    """The folder or file that a package was installed from, if it came from one."""
    provided: dict[str, list[str]] = field(default_factory=dict)
    """The top-level names of each package in `origins`."""


def pinned_variables(settings: Settings) -> dict[str, str]:
    """Return the variables for a worker: a few inherited, a few fixed, and those in `env`."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | _PINNED | passed_variables(settings.env)


def passed_variables(env: Mapping[str, str | None]) -> dict[str, str]:
    """Resolve the `env` setting, in which None passes on the caller's value."""
    values = {name: os.environ.get(name) if value is None else value for name, value in env.items()}
    return {name: value for name, value in values.items() if value is not None}


def choose_python(settings: Settings, repo: Path, asked: str | None = None) -> str:
    """Find the Python to use, given as a version, a command, a path or an environment's folder."""
    given = asked or settings.python or os.environ.get("DRCOMPILE_PYTHON") or sys.executable
    given = os.path.expanduser(given.strip())
    # Not resolved: a virtual environment's python is a link out of that environment.
    path = Path(os.path.abspath(given if asked else repo / settings.directory / given))
    inside = path / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if inside.is_file():
        name = str(inside)
    elif os.sep in given or "/" in given:
        name = str(path)
    else:
        name = f"python{given}" if given[:1].isdigit() else given
    executable = shutil.which(name)
    if executable is None:
        raise UserError(f"There is no Python at {name}. Install it, or correct the name.")
    return executable


def inspect_python(
    python: str, variables: Mapping[str, str], packages: Sequence[str] = ()
) -> Interpreter:
    """Run a Python to learn its version and its packages, and where `packages` are installed."""
    # The caller's own variables too, since a pyenv shim chooses its version by them.
    shim = {name: value for name, value in os.environ.items() if name.startswith("PYENV_")}
    command = [python, WORKER, "describe_python", *packages]
    try:
        done = subprocess.run(command, capture_output=True, text=True, env={**shim, **variables})
    except OSError as error:
        raise UserError(f"{python} does not run ({error.strerror}). Name another.") from None
    try:
        interpreter = Interpreter(**json.loads(done.stdout.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        raise UserError(
            f"{python} is not a working Python 3.10 or later: {done.stderr.strip()[-400:]}\n"
            "Name another with `python` in [tool.drcompile]."
        ) from None
    if tuple(map(int, interpreter.version.split(".")[:2])) < OLDEST_VERSION:
        raise UserError(
            f"{python} is Python {interpreter.version}, and benchmarks need 3.10 or later. "
            "Name another with `python` in [tool.drcompile]."
        )
    return interpreter
