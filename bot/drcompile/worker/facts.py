"""Describe the interpreter that runs this, for the driver."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import platform
import re
import sys


def main(*packages: str) -> None:
    installed: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        metadata = distribution.metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
            installed.setdefault(name, metadata["Version"])
    specs = {name: importlib.util.find_spec(name) for name in packages}
    facts = {
        # Valgrind does not follow a shell script's exec, so a pyenv shim would count nothing.
        "executable": sys.executable,
        "version": platform.python_version(),
        "packages": installed,
        "folders": {
            name: next(iter(spec.submodule_search_locations or ()), None) if spec else None
            for name, spec in specs.items()
        },
    }
    print(json.dumps(facts))
