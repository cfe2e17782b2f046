"""Which environments a change needs. The others are not built, so no probe can decide this."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from drcompile import watched_paths
from drcompile.config import Settings
from drcompile.pytest_entry import is_within

Mentions = Mapping[str, Collection[str]]
"""For each environment's folder, the files that could refer to it."""

CLIMBING = r"\.parent|dirname|pardir|[\"'/ ]\.\.[\"'/]|show-toplevel|GITHUB_WORKSPACE"
"""Finds the lines that `climbs_out` has to see."""
_UP = re.compile(r"\.parent\b|\bdirname\(|\bpardir\b|(?<![\w.])\.\.(?![\w.])")
_PARENTS = re.compile(r"\.parents\b(?:\[(\d{1,2})\])?")
_LISTS = re.compile(r"\b(listdir|scandir|iterdir|walk|[ir]?glob|iter_modules|walk_packages)\(")
_NAMED = re.compile(r"\.\./\w")


def climbs_out(path: str, line: str, folder: str) -> bool:
    """Whether a line of Python may go above its project's folder, without saying where to."""
    if not path.endswith(".py"):
        return False
    indices = _PARENTS.findall(line)
    levels = len(_UP.findall(line)) + sum(int(index or 99) + 1 for index in indices)
    if "__file__" in line:
        depth = posixpath.relpath(path, folder).count("/") + 1
        return levels > depth and not _NAMED.search(line)
    from_root = "show-toplevel" in line or "GITHUB_WORKSPACE" in line
    return from_root or bool(levels and _LISTS.search(line))


def needed_environments(
    environments: Sequence[Settings],
    changed: Sequence[str],
    trees: Sequence[frozenset[str]],
    mentions: Mentions,
) -> set[str]:
    """Return the names of those that the change may affect, or of all if it affects none."""
    needed = {
        each.environment for each in environments if _is_needed(each, changed, trees, mentions)
    }
    return needed or {each.environment for each in environments}


def _is_needed(
    settings: Settings, changed: Sequence[str], trees: Sequence[frozenset[str]], mentions: Mentions
) -> bool:
    used = _folders_used(settings, mentions)
    others = [folder for folder in mentions if folder not in used]
    relevant = [path for path in changed if _is_in(path, used) or not _is_in(path, others)]
    return (
        (bool(relevant) and watched_paths.is_watched(settings, relevant))
        or watched_paths.lists_any(settings, changed)
        or watched_paths.edits_suite(settings, changed, trees)
    )


def _folders_used(settings: Settings, mentions: Mentions) -> set[str]:
    """The environment's folder, and those that it refers to, directly or through another."""
    commands = [settings.setup or "", settings.python or "", *map(str, settings.env.values())]
    used = {settings.directory} | {
        folder
        for folder, files in mentions.items()
        # A folder around this one may hold what they share, such as a lock file.
        if is_within(settings.directory, folder)
        or any("/*" in text or "--all-packages" in text for text in commands)
        or any(posixpath.basename(folder) in text for text in commands if "/" in text)
        or any(not _is_in(path, mentions) and not _lists_all(path) for path in files)
    }
    while more := {
        folder
        for folder, files in mentions.items()
        if folder not in used and any(_is_in(path, used) for path in files)
    }:
        used |= more
    return used


def _lists_all(path: str) -> bool:
    """Whether a file outside the environments names the projects without being a use of them."""
    name = posixpath.basename(path)
    hidden = any(part.startswith(".") for part in path.split("/"))
    return hidden or name in ("pyproject.toml", "CODEOWNERS") or name.endswith(".lock")


def _is_in(path: str, folders: Collection[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)
