"""Finding other versions of Python on this machine."""

import shutil
import subprocess
from pathlib import Path

import pytest


def find_python(version):
    """The path of a working Python of this version. Skips the test if there is none."""
    managed = [
        *Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
        *Path.home().glob(f".local/share/uv/python/cpython-{version}.*/bin/python3"),
    ]
    for python in filter(None, [*managed, shutil.which(f"python{version}")]):
        if subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return str(python)
    return pytest.skip(f"Python {version} is not installed")
