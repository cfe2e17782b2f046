"""Which changed files can affect a build, judged from the diff alone."""

import re

from drcompile import pyproject
from drcompile.git.run import read_file
from drcompile.measure.environment.overlay import is_native
from drcompile.measure.environment.workspace import Workspace
from drcompile.text import decode
from drcompile.watched_paths import is_dependency_file

_CHECKERS = {"drcompile", "ruff", "black", "isort", "mypy", "pyright", "ty", "pyrefly", "pylint"}
_CHECKERS |= {"pytest", "coverage", "codespell", "tox", "importlinter"}
# Files whose changes matter only to a build that opens them.
_SOURCE_OR_DOCS = re.compile(r"\.(pyi?|md|rst)$|^\.github/|(^|/)pyproject\.toml$")


def is_pyproject(path: str) -> bool:
    return path.rpartition("/")[2] == "pyproject.toml"


def why_build_again(space: Workspace) -> str | None:
    """Return why head needs its own build, or None if it may be able to reuse the merge base's."""
    for path in space.changed:
        old_mode, new_mode = (
            files.get(path, "").partition(" ")[0] for files in space.files.values()
        )
        # A build can check that a file exists, or its mode, without opening it.
        if not old_mode or not new_mode:
            return f"{path} is {'deleted' if old_mode else 'new'}"
        # It can also ask for a data file's size or date without opening the file.
        if (
            old_mode != new_mode
            or not new_mode.startswith("100")
            or not _SOURCE_OR_DOCS.search(path)
        ):
            return f"{path} changed"
        if is_pyproject(path):
            old, new = _build_tables(space, path)
            if old is None or old != new:
                return f"{path} changed"
    return None


def native_or_dependency_changes(space: Workspace) -> list[str]:
    """List the changed files that are native code, or that say which packages are installed."""
    paths = [path for path in space.changed if is_native(path) or is_dependency_file(path)]
    for path in list(filter(is_pyproject, paths)):
        before, after = map(_dependencies, _build_tables(space, path))
        if before == after:
            paths.remove(path)
    return paths


def unbuilt_notes(space: Workspace) -> list[str]:
    """Warn a project with no `setup` about a change to native code or dependencies."""
    return [
        f"`{path}` changes, but no `setup` ran, so both sides ran the same packages and "
        "binaries. To measure such changes, let `setup` in [tool.drcompile] build each side."
        for path in native_or_dependency_changes(space)[:1]
    ]


def _dependencies(document: pyproject.Table | None) -> list[object]:
    keys = ("dependencies", "optional-dependencies")
    return [pyproject.value_at(document, "project", key) for key in keys]


def _build_tables(space: Workspace, path: str) -> list[pyproject.Table | None]:
    """Each side's pyproject.toml, without what cannot affect a build. None if it is invalid."""
    files = (read_file(space.store, commit, path) for commit in space.commits.values())
    # Not `pyproject.to_text`, which would hide a change of spaces inside a build option.
    documents = (pyproject.parse_or_none(decode(data or b"")) for data in files)
    return [None if document is None else _for_the_build(document) for document in documents]


def _for_the_build(document: pyproject.Table) -> pyproject.Table | None:
    """Leave out the project's version, and the settings of linters and test runners."""
    tools, project = document.get("tool", {}), document.get("project", {})
    if not isinstance(tools, dict) or not isinstance(project, dict):
        return None
    tools = {name: table for name, table in tools.items() if name not in _CHECKERS}
    if isinstance(tools.get("poetry"), dict):
        tools["poetry"] |= {"version": None}
    return document | {"tool": tools, "project": project | {"version": None}}
