"""The suite of each side, and what a change does to it and to the settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from drcompile.config import Settings, check_patterns, parse_settings
from drcompile.errors import UserError, suggestion
from drcompile.git.checkout import fetch_missing_files
from drcompile.git.run import list_files, read_file, try_resolve
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.suite.collect import CollectedSuite
from drcompile.measure.suite.install import Suite, find_suite
from drcompile.suite_files import benchmark_files, is_listed, matches_suite_pattern, own_patterns
from drcompile.text import storable
from drcompile.watched_paths import unmatched


@dataclass(frozen=True)
class Suites:
    base: Suite
    head: Suite
    head_settings: Settings | None
    """What the change would make them. They are checked, and never obeyed."""
    changed_files: list[str]
    changed_settings: list[str]
    notes: list[str]


def settings_at(space: Workspace, commit: str, source: str) -> Settings | None:
    data = read_file(space.store, commit, "pyproject.toml")
    return None if data is None else parse_settings(data, source)


def find_suites(
    space: Workspace, settings: Settings, target: str | None, source: Callable[[], str] | None
) -> Suites:
    """`source` gives the commit that the settings come from, if that may not be head."""
    try:
        theirs = settings_at(space, space.commits["head"], "pyproject.toml at head")
    except UserError:
        # Broken settings must not land: they would fail every later pull request.
        if "pyproject.toml" in space.changed:
            raise
        theirs = None
    before = _valid_settings_at(space, space.commits["base"]) or Settings()
    changed_settings = (theirs or Settings()).differences(before)
    notes = []
    if target and source and (own := _with_branchs_suite(space, settings, target)):
        settings = own
        notes.append("The target branch keeps its benchmarks elsewhere, so its own `suite` ran.")

    base = at_fork = find_suite(space.commits["base"], space.files["base"], settings)
    searched = settings
    if "suite" in changed_settings and theirs:
        searched = _with_patterns(settings, theirs.suite)
    head = find_suite(space.commits["head"], space.files["head"], searched)
    if not base.files and target:
        base = find_suite(target, _files_at(space, target), settings)
    if not base.files and not head.files and own_patterns(settings.suite) and source:
        commit = source()
        base = find_suite(commit, _files_at(space, commit), settings)
    if base.files and not at_fork.files and not head.files:
        head = base  # The change is older than the suite: it has deleted nothing.
    if not base.files and not head.files and not base.builtin:
        check_suite_patterns(settings, space.files["head"])
    pinned = at_fork.pinned.keys() | head.pinned.keys()
    changed = [storable(p) for p in space.changed if p in pinned]
    if theirs:
        theirs = _to_check(theirs, before, settings, searched.suite)
    return Suites(base, head, theirs, changed, changed_settings, notes)


def _valid_settings_at(space: Workspace, commit: str) -> Settings | None:
    try:
        return settings_at(space, commit, "pyproject.toml")
    except UserError:
        return None


def _files_at(space: Workspace, commit: str) -> dict[str, str]:
    if try_resolve(space.repo, commit):
        fetch_missing_files(space.repo, commit)
    return list_files(space.store, commit)


def _with_patterns(settings: Settings, more: Iterable[str]) -> Settings:
    return settings.model_copy(update={"suite": tuple(dict.fromkeys((*settings.suite, *more)))})


def _with_branchs_suite(space: Workspace, settings: Settings, target: str) -> Settings | None:
    """The settings for a target branch, such as a release's, that lacks a part of `suite`."""
    patterns = own_patterns(settings.suite)
    if all(
        any(matches_suite_pattern(pattern, path) for path in space.files["base"])
        for pattern in patterns
    ):
        return None
    files, own = _files_at(space, target), _valid_settings_at(space, target)
    if own is None or all(
        any(matches_suite_pattern(pattern, path) for path in files) for pattern in patterns
    ):
        return None
    if set(benchmark_files(own, files)) <= set(benchmark_files(settings, files)):
        return None
    joined = _with_patterns(settings, own_patterns(own.suite))
    return joined.model_copy(update={"helpers": own.helpers})


def _to_check(
    theirs: Settings, before: Settings, in_force: Settings, searched: tuple[str, ...]
) -> Settings | None:
    """A change does not answer for what it inherited and the target branch has since replaced."""
    if not set(theirs.suite) <= set(searched):
        return None
    dropped = before.benchmarks.keys() - in_force.benchmarks.keys()
    tables = {key: table for key, table in theirs.benchmarks.items() if key not in dropped}
    paths = None if theirs.paths == before.paths != in_force.paths else theirs.paths
    helpers = None if theirs.helpers == before.helpers != in_force.helpers else theirs.helpers
    return theirs.model_copy(update={"benchmarks": tables, "paths": paths, "helpers": helpers})


def check_suite_patterns(settings: Settings, files: dict[str, str]) -> None:
    if not settings.suite:
        raise UserError('`suite` is empty. Name benchmark files, or "builtin".')
    for pattern in own_patterns(settings.suite):
        if not any(matches_suite_pattern(pattern, path) for path in files):
            known = ["builtin", *(path for path in files if path.endswith(".py"))]
            raise UserError(
                f'`suite` has "{pattern}", which matches no Python file that git sees.'
                f"{suggestion(pattern, known) or ' Correct it in [tool.drcompile].'}"
            )


def check_against(settings: Settings, catalogue: CollectedSuite, files: dict[str, str]) -> None:
    """Settings must fit the suite that they come with."""
    check_suite_patterns(settings, files)
    for pattern in unmatched(settings, files):
        near = {*files, *(f"{PurePosixPath(path).parent}/**" for path in files)}
        raise UserError(
            f'`paths` has "{pattern}", which matches no file, so changes would go unmeasured.'
            f"{suggestion(pattern, sorted(near)) or ' Correct it in [tool.drcompile].'}"
        )
    for pattern in settings.helpers or ():
        if not any(is_listed([pattern], path) for path in files):
            raise UserError(
                f'`helpers` has "{pattern}", which matches no file that git sees.'
                f"{suggestion(pattern, files) or ' Correct it in [tool.drcompile].'}"
            )
    if catalogue.clashes:
        raise UserError(catalogue.clashes[0])
    if catalogue.broken:  # A pattern may be right, and its file at fault.
        return
    # The catalogue also has the files that a change takes out of `suite`.
    suite = find_suite("", files, settings)
    known = [
        name
        for name, entry in catalogue.entries.items()
        if (suite.builtin if PurePosixPath(entry.file).is_absolute() else entry.file in suite.files)
    ]
    if not known:
        raise UserError("The files in `suite` declare no benchmark. Add one with @benchmark.")
    check_patterns(settings.benchmarks, known, "In [tool.drcompile.benchmarks],")
