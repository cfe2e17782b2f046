"""Programs that the workflow tests need, and that pip does not install."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


def lacking(what):
    required = os.environ.get("DRCOMPILE_REQUIRE_TOOLS") == "1"
    (pytest.fail if required else pytest.skip)(what)


def tool(name):
    folders = [ROOT / ".tools/bin", Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or lacking(f"{name} is not installed. `make test` installs it where it can.")
