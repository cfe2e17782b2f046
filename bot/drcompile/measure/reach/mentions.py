"""Searching both commits for the files by which one environment may use another's folder."""

import logging
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping

from drcompile import pyproject
from drcompile.config import Settings, settings_file
from drcompile.git.run import grep, read_file
from drcompile.measure.environment.import_roots import USUAL_ROOTS, modules_of
from drcompile.measure.environment.workspace import Workspace
from drcompile.pytest_entry import is_within
from drcompile.reach.environments import CLIMBING, climbs_out, needed_environments
from drcompile.watched_paths import is_dependency_file

logger = logging.getLogger(__name__)

_BEFORE, _AFTER, _QUOTE = "(^|[^[:alnum:]_-])", "($|[^[:alnum:]_-])", "[\"']"
_SIBLINGS = r"\.\./\*|--all-packages"


def environments_to_run(space: Workspace, settings: Settings) -> set[str]:
    """Return the names of the environments that the change in this workspace may affect."""
    environments = [each for each in settings.each() if space.has_folder(each.directory)]
    folders = {each.directory for each in environments}
    trees = [frozenset(files) for files in space.files.values()]
    modules = {folder: _modules(frozenset().union(*trees), folder) for folder in folders}
    mentions = {folder: _mentions(space, folder, modules) for folder in folders}
    for folder in filter(None, folders):
        lines = _matching_lines(space, CLIMBING, folder)
        outside = {path for path, line in lines if climbs_out(path, line, folder)}
        mentions = {other: files | outside for other, files in mentions.items()}
    for folder, files in mentions.items():
        others = sorted(file for file in files if not is_within(file, folder))
        logger.debug("These files may refer to %s: %s", folder or "the root", others[:20])
    return needed_environments(environments, space.changed, trees, mentions)


def _mentions(space: Workspace, folder: str, modules: Mapping[str, set[str]]) -> set[str]:
    """Find the files that name the folder, use one of its modules, or require its package."""
    if not folder or len(modules) == 1:
        return {path for files in space.files.values() for path in files}
    name = _escape(posixpath.basename(folder))
    found = _grep(space, f"/{name}{_AFTER}|{_BEFORE}{name}/|{_QUOTE}{name}{_QUOTE}|{_SIBLINGS}")
    found |= _grep(space, _imports([posixpath.basename(folder)]))
    for package in _packages(space, folder):
        word = "[-_.]+".join(map(_escape, re.split(r"[-_.]+", package)))
        found.update(filter(is_dependency_file, _grep(space, f"{_BEFORE}{word}{_AFTER}")))
    # Many projects have a `tests` of their own, and some share a namespace package.
    for other in modules.keys() - {folder}:
        if names := _outermost(modules[folder] - modules[other]):
            found |= _grep(space, _uses(names), other)
    if names := _outermost(modules[folder]):
        users = _grep(space, _uses(names))
        found.update(x for x in users if not any(is_within(x, each) for each in modules))
    # git does not search a link, which could lead anywhere.
    links = (x for files in space.files.values() for x in files if files[x].startswith("120"))
    return found.union(links)


def _uses(modules: Collection[str]) -> str:
    """Match an import of these modules, or their names in quotes or before an attribute."""
    names = f"({'|'.join(map(_escape, modules))})"
    imports = _imports({module.rpartition(".")[2] for module in modules})
    return f"{imports}|{_QUOTE}{names}{_QUOTE}|{_BEFORE}{names}[.:][[:alpha:]_]"


def _imports(names: Iterable[str]) -> str:
    either = "|".join(map(_escape, names))
    return f"(from|import|-m)[[:space:]]+([[:alnum:]_., (]*[., (])?({either}){_AFTER}"


def _outermost(modules: Collection[str]) -> list[str]:
    return sorted(name for name in modules if name.rpartition(".")[0] not in modules)


def _modules(paths: Iterable[str], folder: str) -> set[str]:
    """The modules and packages that a project may provide."""
    inside = {posixpath.relpath(path, folder or ".") for path in paths if is_within(path, folder)}
    packages = (posixpath.dirname(path) for path in inside if path.endswith("/__init__.py"))
    parents = {posixpath.dirname(package) for package in packages if package.count("/") == 1}
    roots = {".", *USUAL_ROOTS, *(x for x in parents if f"{x}/__init__.py" not in inside)}
    names = [name.split(".") for name in modules_of(inside, roots)]
    found = {".".join(parts[:end]) for parts in names for end in range(1, len(parts) + 1)}
    return {name for name in found if name.partition(".")[0] not in ("", *USUAL_ROOTS)}


def _packages(space: Workspace, folder: str) -> set[str]:
    names = {posixpath.basename(folder)}
    for commit in space.commits.values():
        data = read_file(space.store, commit, settings_file(folder)) or b""
        document = pyproject.parse_or_none(pyproject.to_text(data))
        for table in (("project",), ("tool", "poetry")):
            names.update(pyproject.strings_at(document, *table, "name"))
    return names


def _grep(space: Workspace, pattern: str, folder: str = "") -> set[str]:
    return {path for path, _ in _matching_lines(space, pattern, folder)}


def _matching_lines(space: Workspace, pattern: str, folder: str) -> list[tuple[str, str]]:
    paths = folder or ".", ":!*.md", ":!*.rst"
    return grep(space.store, pattern, paths, space.commits.values(), ignore_case=True)


def _escape(text: str) -> str:
    return re.sub(r"[\\.\[(){}*+?|^$]", r"\\\g<0>", text)
