"""Which changes need measuring, and by which benchmarks."""

import posixpath
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from drcompile.config import BUILTIN, Settings

# A new torch changes compile time more than most edits do.
_DEPENDENCY_NAMES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "*requirements*.txt",
    "*requirements*.in",
    "*constraints*.txt",
    "uv.lock",
    "uv.toml",
    "poetry.lock",
    "pdm.lock",
    "pylock*.toml",
    "pixi.toml",
    "pixi.lock",
    "Pipfile",
    "Pipfile.lock",
    "environment*.yml",
    "environment*.yaml",
    "conda-lock.yml",
    ".python-version",
    ".gitmodules",
)
_DEPENDENCY_PATHS = ("**/requirements/*.txt", "**/requirements/*.in")


def needs_run(settings: Settings, files: Sequence[str] | None) -> bool:
    """`files` is None where GitHub cut the list short."""
    if files is None or settings.paths is None or _affects_all(settings, files):
        return True
    return any(_selects(patterns, file) for patterns in _lists(settings) for file in files)


def unmatched(settings: Settings, files: Collection[str]) -> list[str]:
    """The patterns that are meant to watch something, and watch none of these files."""
    watching = [each for patterns in _lists(settings) for each in patterns if each[0] != "!"]
    return [each for each in watching if not any(_matches(each, file) for file in files)]


def wanted(settings: Settings, benchmark: str, files: Sequence[str]) -> bool:
    patterns = settings.rules(benchmark).paths
    if patterns is None or _affects_all(settings, files):
        return True
    return any(_selects(patterns, file) for file in files)


def skips(settings: Settings, branch: str) -> bool:
    return any(fnmatchcase(branch, pattern) for pattern in settings.skip_branches)


def _lists(settings: Settings) -> list[Sequence[str]]:
    return [settings.paths or (), *(table.paths or () for table in settings.benchmarks.values())]


def _affects_all(settings: Settings, files: Sequence[str]) -> bool:
    suite = [entry for entry in settings.suite if entry != BUILTIN]
    # A benchmark's helpers sit beside it.
    folders = [posixpath.dirname(entry.removeprefix("./")) for entry in suite]
    watched = [*suite, *(f"{folder}/*.py" for folder in folders if folder), *_DEPENDENCY_PATHS]
    return any(
        _selects(watched, file)
        or any(fnmatchcase(posixpath.basename(file), name) for name in _DEPENDENCY_NAMES)
        for file in files
    )


def _selects(patterns: Sequence[str], file: str) -> bool:
    """The last pattern that matches decides. A list that starts with `!` starts from all files."""
    selected = not patterns or patterns[0].startswith("!")
    for pattern in patterns:
        if _matches(pattern.removeprefix("!"), file):
            selected = not pattern.startswith("!")
    return selected and bool(patterns)


def _matches(pattern: str, file: str) -> bool:
    pattern = posixpath.normpath(pattern.replace("\\", "/")).strip("/")
    # `*` crosses folders already, so `**/` differs from it only in matching no folder at all.
    spellings = {pattern, pattern.replace("**/", "")}
    return pattern in (".", "") or any(
        fnmatchcase(file, each) or fnmatchcase(file, f"{each}/*") for each in spellings
    )
