"""Which changes need measuring, and by which benchmarks.

`any_watches` and `skips` take the settings as they are read. The rest take one environment's.
"""

import posixpath
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from drcompile.config import Settings
from drcompile.globs import crossing_glob, shell_glob
from drcompile.suite_files import benchmark_files, matches_suite_pattern, own_patterns, suite_files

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


def is_watched(settings: Settings, files: Sequence[str] | None) -> bool:
    """Whether these changed files need a run. `files` is None if GitHub truncated the list."""
    if files is None or settings.paths is None or any(map(is_dependency_file, files)):
        return True
    return lists_any(settings, files) or bool(benchmark_files(settings, files))


def any_watches(settings: Settings, files: Sequence[str] | None) -> bool:
    """Whether these changed files need a run in any environment."""
    return any(is_watched(each, files) for each in settings.each())


def lists_any(settings: Settings, files: Sequence[str]) -> bool:
    """Whether any `paths` setting selects one of these files."""
    return any(_selects(patterns, file) for patterns in _pattern_lists(settings) for file in files)


def is_dependency_file(path: str) -> bool:
    """Whether a change to this file can change which packages are installed."""
    name = posixpath.basename(path)
    by_name = any(shell_glob(pattern)(name) for pattern in _DEPENDENCY_NAMES)
    return by_name or _selects(_DEPENDENCY_PATHS, path)


def has_own_files(settings: Settings) -> bool:
    """Whether any of the suite's files are in the project, rather than built in."""
    return bool(own_patterns(settings.suite) or settings.helpers)


def lacks_suite(settings: Settings, tree: Collection[str]) -> bool:
    """Whether an entry of `suite` matches no file, as on a branch from before it was added."""
    patterns = own_patterns(settings.suite)
    return not all(
        any(matches_suite_pattern(pattern, path, settings.directory) for path in tree)
        for pattern in patterns
    )


def edits_suite(
    settings: Settings,
    files: Sequence[str],
    trees: Sequence[frozenset[str]],
    branch: Settings | None = None,
) -> bool:
    """Whether a changed file is part of the suite in any of the trees, before or after the change.

    `branch` is the base branch's settings. Its suite may be the one that is measured.
    """
    suites = [settings]
    if branch:
        suites += [branch, settings.model_copy(update={"suite": branch.suite})]
    versions = {version for tree in trees for version in (tree, tree.union(files))}
    return any(
        suite_files(suite, tree).intersection(files) for suite in suites for tree in versions
    )


def unmatched(settings: Settings, files: Collection[str]) -> list[str]:
    """Return the patterns in `paths` that match none of these files, ignoring `!` patterns."""
    return [
        pattern
        for patterns in _pattern_lists(settings)
        for pattern in patterns
        if not pattern.startswith("!") and not any(_matches(pattern, file) for file in files)
    ]


def watches(settings: Settings, benchmark: str, files: Sequence[str]) -> bool:
    """Whether these changed files need this benchmark to run.

    A change to the suite needs every benchmark. The measuring code checks for that itself.
    """
    patterns = settings.rules(benchmark).paths
    if patterns is None or any(map(is_dependency_file, files)):
        return True
    return any(_selects(patterns, file) for file in files)


def skips(settings: Settings, branch: str) -> bool:
    """Whether pull requests into this branch need no run."""
    return any(fnmatchcase(branch, pattern) for pattern in settings.skip_branches)


def _pattern_lists(settings: Settings) -> list[Sequence[str]]:
    return [settings.paths or (), *(table.paths or () for table in settings.benchmarks.values())]


def _selects(patterns: Sequence[str], file: str) -> bool:
    """Whether a list of patterns selects a file.

    The last matching pattern decides. If the first pattern has a `!`, all files start selected.
    """
    selected = bool(patterns) and patterns[0].startswith("!")
    for pattern in patterns:
        if _matches(pattern.removeprefix("!"), file):
            selected = not pattern.startswith("!")
    return selected


def _matches(pattern: str, file: str) -> bool:
    pattern = posixpath.normpath(pattern.replace("\\", "/")).strip("/")
    return crossing_glob("*" if pattern in (".", "") else pattern)(file)
