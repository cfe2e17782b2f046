"""Programs that the workflow tests need, and that pip does not install, and a way to run act."""

import os
import shutil
import subprocess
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


def isolated():
    """At every start act asks the network for its own address, and no flag stops that."""
    # Even root may lack the right to a network namespace outside a user namespace of its own.
    for options in (["--net"], ["--net", "--map-root-user"]):
        command = [tool("unshare"), *options]
        trial = subprocess.run([*command, "true"], capture_output=True, text=True)
        if trial.returncode == 0:
            return command
    return lacking(f"act runs only in a network namespace, and {trial.stderr.strip()}")


def play(story, folder):
    tool("act")
    tool("ip")
    done = subprocess.run(
        [*isolated(), sys.executable, "-m", "tests.support.act.scenarios", story, folder],
        cwd=ROOT,
        env=os.environ | {"no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr
