"""A side's own virtual environment, and the variables that make it the active one."""

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.measure.environment.interpreter import pinned_variables
from drcompile.measure.machine import cores
from drcompile.resources import WORKER

logger = logging.getLogger(__name__)

# The variables that tell installers where to find packages. They are listed one by one, since
# others hold tokens (UV_PUBLISH_TOKEN) or point at another environment (PIP_TARGET).
_SHARED = ("INDEX_URL", "EXTRA_INDEX_URL", "FIND_LINKS", "CACHE_DIR", "CONFIG_FILE", "CONSTRAINT")
_PIP = ("NO_INDEX", "NO_CACHE_DIR", "CERT", "TRUSTED_HOST", "PROXY", "RETRIES", "DEFAULT_TIMEOUT")
_UV = (
    *("INDEX", "DEFAULT_INDEX", "INDEX_STRATEGY", "TORCH_BACKEND", "EXCLUDE_NEWER", "OFFLINE"),
    *("NO_CACHE", "NO_CONFIG", "LINK_MODE", "NATIVE_TLS", "SYSTEM_CERTS", "HTTP_TIMEOUT"),
    *("INSECURE_HOST", "PYTHON_INSTALL_DIR", "PYTHON_INSTALL_MIRROR", "PYTHON_DOWNLOADS"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_FOR_INSTALLERS = (
    *(f"PIP_{name}" for name in (*_SHARED, *_PIP, "TIMEOUT")),
    *(f"UV_{name}" for name in (*_SHARED, *_UV)),
    *(*_PROXIES, *map(str.lower, _PROXIES)),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PKG_CONFIG_PATH"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CONFIG_DIRS"),
    *("PYENV_ROOT", "CARGO_HOME", "RUSTUP_HOME", "CCACHE_DIR"),
)


def python_in(folder: Path) -> str:
    """The Python of the virtual environment in a side's folder."""
    return str(folder / "venv/bin/python")


def site_packages(folder: Path) -> list[Path]:
    """The folders where that environment installs packages."""
    return sorted(folder.glob("venv/lib/*/site-packages"))


def create_environment(python: str, folder: Path, variables: Mapping[str, str]) -> None:
    """Make a side's virtual environment, with a `pip` command that installs into it."""
    command = [python, "-I", WORKER, "create_venv", str(folder / "venv")]
    done = subprocess.run(command, capture_output=True, text=True, env=variables, cwd=folder)
    if done.returncode:
        raise UserError(
            f"{python} cannot make a virtual environment for `setup`: "
            f"{done.stderr.strip()[-400:]}\nName another with `python` in [tool.drcompile]."
        )
    # uv looks for a workspace and for settings in every folder above, up to /tmp and beyond.
    (folder / "pyproject.toml").write_text("[tool.uv]\n")
    own = shlex.quote(python_in(folder))
    # uv recreates the environment without pip, for `uv venv` or for another Python. The scripts in
    # the second folder survive that. Without them, `pip` would then be the user's own.
    restore = f"{own} -I -c 'import pip' 2>/dev/null || {own} {shlex.join(command[1:])}\n"
    for scripts, first in ((folder / "venv/bin", ""), (folder / "bin", restore)):
        scripts.mkdir(exist_ok=True)
        for script in (scripts / "pip", scripts / "pip3"):
            script.write_text(f'#!/bin/sh\n{first}exec {own} -m pip "$@"\n')
            script.chmod(0o755)


def active_variables(settings: Settings, folder: Path) -> dict[str, str]:
    """Return the variables that benchmarks run with, which activate the side's environment."""
    variables = pinned_variables(settings)
    path = [str(folder / "venv/bin"), str(folder / "bin"), variables.get("PATH", os.defpath)]
    return variables | {
        "TMPDIR": str(folder / "tmp"),
        "VIRTUAL_ENV": str(folder / "venv"),
        "PATH": os.pathsep.join(path),
    }


def setup_variables(settings: Settings, folder: Path) -> dict[str, str]:
    """Return the variables that `setup` runs with: the benchmarks', and those for installers."""
    variables = {name: os.environ[name] for name in _FOR_INSTALLERS if name in os.environ}
    variables |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1", "UV_VENV_CLEAR": "1"}
    if settings.python:  # Otherwise uv may follow the project's .python-version.
        variables["UV_PYTHON"] = python_in(folder)
    own = {"UV_PROJECT_ENVIRONMENT": str(folder / "venv"), "GIT_TERMINAL_PROMPT": "0"}
    return variables | active_variables(settings, folder) | own


def compile_packages(python: str, variables: Mapping[str, str]) -> None:
    """Byte-compile an environment's packages, which uv does not do, so that no import has to."""
    prefix = Path(python).parent.parent
    for site in prefix.glob("lib/*/site-packages") if (prefix / "pyvenv.cfg").exists() else ():
        options = ["-qq", "-j", str(cores()), "-x", "site-packages/(pip|setuptools|pkg_resources)/"]
        command = [python, "-I", "-S", "-m", "compileall", *options, str(site)]
        # Failure is normal: packages ship files for other Python versions, which nothing imports.
        done = subprocess.run(command, env=variables, capture_output=True, check=False)
        if done.returncode:
            logger.debug(
                "%s exited with status %d: %r", command, done.returncode, done.stderr[-800:]
            )
