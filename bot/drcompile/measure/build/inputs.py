"""Which parts of a change can matter to a build, as far as the change itself shows."""

import re
import tomllib
from typing import Any

from drcompile.git.run import read_file
from drcompile.measure.environment.overlay import is_native
from drcompile.measure.environment.workspace import Workspace

_CHECKERS = {"drcompile", "ruff", "black", "isort", "mypy", "pyright", "ty", "pyrefly", "pylint"}
_CHECKERS |= {"pytest", "coverage", "codespell", "tox", "importlinter"}
_NO_DATA = re.compile(r"\.(pyi?|md|rst)$|^\.github/|^pyproject\.toml$")
_MANIFEST = re.compile(r"(^|/)((requirements|constraints)[\w.-]*\.txt|(uv|poetry|pdm)\.lock)$")


def why_build_again(space: Workspace) -> str | None:
    """Why head needs a build of its own, whatever the merge base's build turns out to use."""
    for path in space.changed:
        before, after = (files.get(path, "").partition(" ")[0] for files in space.files.values())
        # A build can test for a name or a mode, and leave no trace of that.
        if not before or not after:
            return f"{path} is {'deleted' if before else 'new'}"
        # It can also ask for a data file's size or date without opening the file.
        if before != after or not after.startswith("100") or not _NO_DATA.search(path):
            return f"{path} changed"
        if path == "pyproject.toml":
            old, new = _build_tables(space)
            if old is None or old != new:
                return f"{path} changed"
    return None


def unbuilt_notes(space: Workspace) -> list[str]:
    """What a change does that only `setup` could show, for a project that has none."""
    missed = [path for path in space.changed if is_native(path) or _MANIFEST.search(path)]
    if "pyproject.toml" in space.changed:
        before, after = map(_needs, _build_tables(space))
        missed += ["pyproject.toml"] if before != after else []
    return [
        f"`{path}` changes, but no `setup` ran, so both sides ran the same packages and "
        "binaries. To measure such changes, let `setup` in [tool.drcompile] build each side."
        for path in missed[:1]
    ]


def _needs(document: dict[str, Any] | None) -> list[object]:
    project = document["project"] if document else {}
    return [project.get(key) for key in ("dependencies", "optional-dependencies")]


def _build_tables(space: Workspace) -> list[dict[str, Any] | None]:
    """Each side's pyproject.toml, less the project's version and the settings of checkers."""
    commits = space.commits.values()
    return [_for_the_build(read_file(space.store, each, "pyproject.toml")) for each in commits]


def _for_the_build(data: bytes | None) -> dict[str, Any] | None:
    try:
        document = tomllib.loads((data or b"").decode("utf-8-sig"))
        tools = {k: v for k, v in document.get("tool", {}).items() if k not in _CHECKERS}
        if "poetry" in tools:
            tools["poetry"] |= {"version": None}
        return document | {
            "tool": tools,
            "project": document.get("project", {}) | {"version": None},
        }
    except (ValueError, AttributeError, TypeError):
        return None
