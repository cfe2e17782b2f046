"""Checking that the settings fit a suite, and that the suite declares usable benchmarks."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath
from typing import NoReturn

from drcompile.config import Settings, is_builtin
from drcompile.errors import UserError, suggestion
from drcompile.measure.suite.collect import CollectedSuite
from drcompile.measure.suite.install import find_suite
from drcompile.name_patterns import check_patterns, matching
from drcompile.pytest_entry import PREFIX, is_pytest
from drcompile.suite_files import (
    BUILTIN_FOLDERS,
    is_listed,
    matches_suite_pattern,
    own_patterns,
)
from drcompile.watched_paths import unmatched


def check_directory(settings: Settings, files: Collection[str]) -> None:
    """Raise unless the project's folder has one of these files."""
    if settings.directory and not any(path.startswith(f"{settings.directory}/") for path in files):
        folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
        _refuse_pattern("directory", settings.directory, "no folder that git sees", sorted(folders))


def check_suite_patterns(settings: Settings, files: Collection[str]) -> None:
    """Raise unless every entry of `suite` matches a file, or names a built-in suite."""
    check_directory(settings, files)
    if not settings.suite:
        raise UserError('`suite` is empty. Name benchmark files, or "builtin".')
    for pattern in filter(is_builtin, settings.suite):
        if pattern.lower() not in BUILTIN_FOLDERS:
            known = " and ".join(f'"{name}"' for name in BUILTIN_FOLDERS)
            raise UserError(
                f'`suite` has "{pattern}", which is not a built-in suite. There are {known}.'
                f"{suggestion(pattern, BUILTIN_FOLDERS)}"
            )
    for pattern in own_patterns(settings.suite):
        if not any(matches_suite_pattern(pattern, path, settings.directory) for path in files):
            candidates = [*BUILTIN_FOLDERS, *(path for path in files if path.endswith(".py"))]
            if is_pytest(pattern):
                folders = {str(PurePosixPath(path).parent) for path in candidates}
                candidates = [f"{PREFIX}{path}" for path in sorted({*folders, *candidates})]
            kind = "test" if is_pytest(pattern) else "Python"
            _refuse_pattern("suite", pattern, f"no {kind} file that git sees", candidates)


def check_file_patterns(settings: Settings, files: Collection[str]) -> None:
    """Raise unless every pattern of files in the settings matches one of these."""
    check_suite_patterns(settings, files)
    for pattern in unmatched(settings, files):
        candidates = sorted({*files, *(f"{PurePosixPath(path).parent}/**" for path in files)})
        _refuse_pattern("paths", pattern, "no file, so changes would go unmeasured", candidates)
    for pattern in settings.helpers or ():
        if not any(is_listed([pattern], path) for path in files):
            _refuse_pattern("helpers", pattern, "no file that git sees", files)


def check_settings(
    settings: Settings, collected: CollectedSuite, files: Mapping[str, str]
) -> list[str]:
    """Raise unless every pattern in the settings matches a file or a benchmark of this tree.

    Returns what `check_names` leaves to check.
    """
    check_file_patterns(settings, files)
    check_unique_names(collected)
    if collected.broken:  # A pattern may name a benchmark in a file that does not import.
        return []
    # `collected` also covers the files that a change takes out of `suite`.
    paths = set(find_suite("", files, settings).paths())
    infos = collected.benchmarks.values()
    names = [info.name for info in infos if info.pytest or info.file in paths]
    check_not_empty(names)
    return check_names(settings, names, settings.benchmarks, "In [tool.drcompile.benchmarks],")


def check_unique_names(collected: CollectedSuite) -> None:
    """Raise if two benchmarks have the same name."""
    if collected.clashes:
        raise UserError(collected.clashes[0])


def check_not_empty(names: Collection[str]) -> None:
    """Raise if the suite has no benchmark."""
    if not names:
        raise UserError(
            "The files in `suite` declare no benchmark. Add one with @benchmark, or name pytest "
            'tests that compile or use the `benchmark` fixture, as in suite = ["pytest:tests"].'
        )


def check_names(
    settings: Settings, names: Collection[str], patterns: Collection[str], source: str = "-k"
) -> list[str]:
    """Raise if a pattern for this environment matches none of its `names`.

    A pattern that names no environment need only match in one. Those that do not match in this one
    are returned, in the form that `unmatched_everywhere` takes.
    """
    own = [each for each in patterns if settings.environment_of(each) == settings.environment]
    check_patterns(own, names, source, settings.environments)
    shared = [each for each in patterns if not settings.environment_of(each)]
    return [f'{source} "{x}"' for x in shared if not matching(names, [x], settings.environments)]


def _refuse_pattern(
    setting: str, pattern: str, problem: str, candidates: Iterable[str]
) -> NoReturn:
    advice = suggestion(pattern, candidates) or " Correct it in [tool.drcompile]."
    raise UserError(f'`{setting}` has "{pattern}", which matches {problem}.{advice}')
