"""Matching a benchmark's name against a pattern, in `-k` or in the settings."""

from __future__ import annotations

from fnmatch import fnmatchcase


def spellings(name: str) -> list[str]:
    """The name and, for a pytest test, the same without its file and then without each class."""
    names, rest = [name], name.partition(".py::")[2]
    while rest:
        names.append(rest)
        rest = rest.partition("::")[2] if "::" in rest.partition("[")[0] else ""
    return names


def matches(name: str, pattern: str) -> bool:
    """Whether one of a name's spellings equals the pattern, or matches it as a glob in any case."""
    glob = pattern.strip().lower()
    return any(each == pattern or fnmatchcase(each.lower(), glob) for each in spellings(name))
