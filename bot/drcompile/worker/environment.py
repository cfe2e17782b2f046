"""Make a virtual environment of the interpreter that runs this."""

from __future__ import annotations

import glob
import os
import sys
import sysconfig
import venv
import zipfile


def main(folder: str) -> None:
    venv.create(folder, symlinks=True)
    prefixes = {"base": folder, "platbase": folder}
    site = sysconfig.get_path("purelib", "posix_prefix", prefixes)
    # Unpacking takes a tenth of the time that ensurepip does, and `setup` may not even use pip.
    for wheel in _seed_wheels():
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)


def _seed_wheels() -> list[str]:
    """What `python -m venv` would install. A Linux distribution may move or drop them."""
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    names = ("pip", "setuptools") if sys.version_info < (3, 12) else ("pip",)
    wheels = []
    for name in names:
        for place in filter(None, (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled)):
            if found := glob.glob(os.path.join(glob.escape(place), f"{name}-*.whl")):
                wheels.append(max(found))
                break
    return wheels
