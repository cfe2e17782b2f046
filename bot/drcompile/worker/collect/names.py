"""Matching a benchmark's name against a pattern, in `-k` or in the settings."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase


def spellings(name: str, environments: Collection[str] = ()) -> list[str]:
    """The name, and the same without its environment or, for a test, its file and each class."""
    environment, slash, own = name.partition("/")
    if slash and environment in environments:
        return [*(f"{environment}/{each}" for each in spellings(own)), *spellings(own)]
    names, rest = [name], name.partition(".py::")[2]
    while rest:
        names.append(rest)
        rest = rest.partition("::")[2] if "::" in rest.partition("[")[0] else ""
    return names


def matches(name: str, pattern: str, environments: Collection[str] = ()) -> bool:
    """Whether one of a name's spellings equals the pattern, or matches it as a glob in any case."""
    glob, names = pattern.strip().lower(), spellings(name, environments)
    return any(each == pattern or fnmatchcase(each.lower(), glob) for each in names)
