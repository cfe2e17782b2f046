"""Searching both commits for the files by which one environment may use another's folder."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable

from drcompile import pyproject
from drcompile.config import Settings, settings_file
from drcompile.errors import UserError
from drcompile.git.run import read_file, try_git
from drcompile.measure.environment.import_check import possible_modules
from drcompile.measure.environment.workspace import Workspace
from drcompile.pytest_entry import is_within
from drcompile.reach.environments import needed_environments
from drcompile.watched_paths import is_dependency_file

_BEFORE, _AFTER, _QUOTE = "(^|[^[:alnum:]_-])", "($|[^[:alnum:]_-])", "[\"']"


def environments_to_run(space: Workspace, settings: Settings) -> set[str]:
    """Return the names of the environments that the change in this workspace may affect."""
    environments = settings.each()
    folders = {each.directory for each in environments}
    trees = [frozenset(files) for files in space.files.values()]
    mentions = {folder: _mentions(space, folder, folders) for folder in folders}
    return needed_environments(environments, space.changed, trees, mentions)


def _mentions(space: Workspace, folder: str, folders: Collection[str]) -> set[str]:
    """Find the files that name the folder, import one of its modules, or require its package."""
    paths = {path for files in space.files.values() for path in files}
    if not folder or len(folders) == 1:
        return paths
    name = _escape(posixpath.basename(folder))
    found = _grep(space, f"/{name}{_AFTER}|{_BEFORE}{name}/|{_QUOTE}{name}{_QUOTE}")
    found |= _grep(space, _imports(posixpath.basename(folder)))
    for package in _packages(space, folder):
        word = "[-_.]+".join(map(_escape, re.split(r"[-_.]+", package)))
        found.update(filter(is_dependency_file, _grep(space, f"{_BEFORE}{word}{_AFTER}")))
    modules = {each: _modules(paths, each) for each in folders}
    for module in modules[folder]:
        # Many projects have a `tests` or a `utils` of their own.
        have_it = [each for each in folders if module in modules[each] and each != folder]
        importers = _grep(space, _imports(module))
        found.update(x for x in importers if not any(is_within(x, each) for each in have_it))
    # git does not search a link, which could lead anywhere.
    links = (x for files in space.files.values() for x in files if files[x].startswith("120"))
    return found.union(links)


def _imports(module: str) -> str:
    name = _escape(module)
    statement = f"(from|import|-m)[[:space:]]+([[:alnum:]_., ]*[., ])?{name}{_AFTER}"
    return f"{statement}|{_QUOTE}{name}[.:\"']"


def _modules(paths: Iterable[str], folder: str) -> set[str]:
    """The top-level names that could be imported from a folder, or from its `src`."""
    inside = {posixpath.relpath(path, folder or ".") for path in paths if is_within(path, folder)}
    return {
        name.partition(".")[0]
        for name, files in possible_modules(inside).items()
        if name and any(file.count("/") - name.count(".") <= 2 for file in files)
    }


def _packages(space: Workspace, folder: str) -> set[str]:
    names = {posixpath.basename(folder)}
    for commit in space.commits.values():
        data = read_file(space.store, commit, settings_file(folder)) or b""
        document = pyproject.parse_or_none(pyproject.to_text(data))
        for table in (("project",), ("tool", "poetry")):
            names.update(pyproject.strings_at(document, *table, "name"))
    return names


def _grep(space: Workspace, pattern: str) -> set[str]:
    commits, prose = space.commits.values(), (":!*.md", ":!*.rst")
    done = try_git(space.store, "grep", "-lziIE", "-e", pattern, *commits, "--", ".", *prose)
    if done.returncode > 1:
        raise UserError(f"git could not search the commits: {os.fsdecode(done.stderr).strip()}")
    return {name.partition(":")[2] for name in os.fsdecode(done.stdout).split("\0") if name}


def _escape(text: str) -> str:
    return re.sub(r"[\\.\[(){}*+?|^$]", r"\\\g<0>", text)
