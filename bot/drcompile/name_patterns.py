"""Selecting benchmarks by the patterns of `-k` and of the settings."""

from collections.abc import Collection, Iterable
from glob import escape

from drcompile.errors import UserError, suggestion
from drcompile.worker.collect.names import matches, spellings


def matching(
    names: Collection[str], patterns: Iterable[str], environments: Collection[str] = ()
) -> list[str]:
    """Return the names that the patterns select. An exact name, like `a[1]`, is not a glob."""
    globs = [escape_if_name(pattern, names, environments) for pattern in patterns]
    return [name for name in names if any(matches(name, glob, environments) for glob in globs)]


def escape_if_name(pattern: str, names: Collection[str], environments: Collection[str]) -> str:
    """Turn off the glob syntax in a pattern that is a benchmark's exact name."""
    is_name = any(pattern in spellings(name, environments) for name in names)
    return escape(pattern) if is_name else pattern


def check_patterns(
    patterns: Iterable[str], names: Iterable[str], where: str, environments: Collection[str] = ()
) -> None:
    """Refuse a pattern that matches no benchmark, since a typo would silently do nothing."""
    benchmarks = list(names)
    for pattern in patterns:
        if not any(matches(name, pattern, environments) for name in benchmarks):
            raise UserError(
                f'{where} "{pattern}" matches no benchmark.{suggestion(pattern, benchmarks)} '
                "`drcompile list` lists them."
            )


def unmatched_everywhere(unmatched: Iterable[Collection[str]]) -> str | None:
    """Word the error for a pattern that every environment lists as matching nothing."""
    first, *others = unmatched
    for subject in (each for each in first if all(each in other for other in others)):
        return f"{subject} matches no benchmark in any environment. `drcompile list` lists them."
    return None
