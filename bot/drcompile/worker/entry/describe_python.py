"""Describe the interpreter that runs this, for the driver."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import sys
from typing import Any
from urllib.parse import unquote, urlsplit


def main(*packages: str) -> None:
    """Print the interpreter's version and packages as JSON, and where each of `packages` is."""
    installed: dict[str, str] = {}
    origins: dict[str, str] = {}
    provided: dict[str, list[str]] = {}
    for distribution in importlib.metadata.distributions():
        metadata = distribution.metadata
        if not (metadata and "Name" in metadata and "Version" in metadata):
            continue
        name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
        if name in installed:
            continue
        source = _source(distribution)
        # A package from a git branch can change without a new version.
        commit = source.get("vcs_info", {}).get("commit_id")
        installed[name] = metadata["Version"] + (f"@{commit[:7]}" if commit else "")
        location = os.path.realpath(str(distribution.locate_file("")))
        if source.get("url", "").startswith("file:"):
            origins[name] = os.path.realpath(unquote(urlsplit(source["url"]).path))
        elif not location.endswith("-packages"):  # As `setup.py develop` leaves it.
            origins[name] = location
        if name in origins:
            top_level = {file.parts[0].partition(".")[0] for file in distribution.files or ()}
            # The files of an editable install do not name its packages.
            top_level.update((distribution.read_text("top_level.txt") or "").split())
            provided[name] = sorted(t for t in top_level if t.isidentifier() and t[:2] != "__")
    specs = {name: importlib.util.find_spec(name) for name in packages if name.isidentifier()}
    description = {
        # Valgrind does not follow a shell script's exec, so a pyenv shim would count nothing.
        "executable": sys.executable,
        "version": platform.python_version(),
        "packages": installed,
        "folders": {
            name: next(iter(spec.submodule_search_locations or ()), None) if spec else None
            for name, spec in (dict.fromkeys(packages) | specs).items()
        },
        "origins": origins,
        "provided": provided,
    }
    print(json.dumps(description))


def _source(distribution: importlib.metadata.Distribution) -> dict[str, Any]:
    try:
        return dict(json.loads(distribution.read_text("direct_url.json") or "{}"))
    except (ValueError, TypeError):
        return {}
