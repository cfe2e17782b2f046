"""Make a virtual environment of the interpreter that runs this."""

from __future__ import annotations

import glob
import os
import sys
import sysconfig
import venv
import zipfile


def main(folder: str) -> None:
    """Create the environment with pip in it. If it exists already, only add pip."""
    new = not os.path.exists(folder)
    if new:
        venv.create(folder, symlinks=True)
    names = ("pip", "setuptools") if new and sys.version_info < (3, 12) else ("pip",)
    prefixes = {"base": folder, "platbase": folder}
    site = sysconfig.get_path("purelib", "posix_prefix", prefixes)
    # Unpacking takes a tenth of the time that ensurepip does, and `setup` may not even use pip.
    for wheel in _seed_wheels(names):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)


def _seed_wheels(names: tuple[str, ...]) -> list[str]:
    """The wheels that `python -m venv` would install. A distribution may move or omit them."""
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    wheels = []
    for name in names:
        for folder in filter(None, (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled)):
            if matches := glob.glob(os.path.join(glob.escape(folder), f"{name}-*.whl")):
                wheels.append(max(matches))
                break
    return wheels
