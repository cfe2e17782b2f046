"""The suite of each side, and what a change does to it and to the settings."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from drcompile.config import Settings, check_patterns, parse_settings
from drcompile.errors import UserError, suggestion
from drcompile.formats.value import storable
from drcompile.gate.paths import unmatched
from drcompile.measure.catalogue import Catalogue
from drcompile.measure.checkout import fetch_missing_files
from drcompile.measure.git import list_files, read_file
from drcompile.measure.suite_files import Suite, find_suite, names, own_patterns
from drcompile.measure.workspace import Workspace


@dataclass(frozen=True)
class Suites:
    base: Suite
    head: Suite
    head_settings: Settings | None
    """What the change would make them. They are checked, and never obeyed."""
    changed_files: list[str]
    changed_settings: list[str]


def settings_at(space: Workspace, commit: str, source: str) -> Settings | None:
    data = read_file(space.store, commit, "pyproject.toml")
    return None if data is None else parse_settings(data, source)


def find_suites(space: Workspace, settings: Settings, target: str | None) -> Suites:
    try:
        theirs = settings_at(space, space.commits["head"], "pyproject.toml at head")
    except UserError:
        # Broken settings must not land: they would fail every later pull request.
        if "pyproject.toml" in space.changed:
            raise
        theirs = None
    try:
        before = settings_at(space, space.commits["base"], "pyproject.toml")
    except UserError:
        before = None
    changed_settings = (theirs or Settings()).differences(before or Settings())

    base = at_fork = find_suite(space.commits["base"], space.files["base"], settings.suite)
    head_patterns = settings.suite
    if "suite" in changed_settings and theirs:
        head_patterns = tuple(dict.fromkeys((*settings.suite, *theirs.suite)))
    head = find_suite(space.commits["head"], space.files["head"], head_patterns)
    if not base.files and target:
        fetch_missing_files(space.repo, target)
        base = find_suite(target, list_files(space.store, target), settings.suite)
        if base.files and not head.files:
            head = base  # The change is older than the suite: it has deleted nothing.
    if not base.files and not head.files and not base.builtin:
        check_suite_patterns(settings, space.files["head"])
    pinned = at_fork.pinned.keys() | head.pinned.keys()
    changed = [storable(p) for p in space.changed if p in pinned]
    if theirs:
        theirs = _to_check(theirs, before or Settings(), settings, head_patterns)
    return Suites(base, head, theirs, changed, changed_settings)


def _to_check(
    theirs: Settings, before: Settings, in_force: Settings, searched: tuple[str, ...]
) -> Settings | None:
    """A change does not answer for what it inherited and the target branch has since replaced."""
    if not set(theirs.suite) <= set(searched):
        return None
    dropped = before.benchmarks.keys() - in_force.benchmarks.keys()
    tables = {key: table for key, table in theirs.benchmarks.items() if key not in dropped}
    paths = None if theirs.paths == before.paths != in_force.paths else theirs.paths
    return theirs.model_copy(update={"benchmarks": tables, "paths": paths})


def check_suite_patterns(settings: Settings, files: dict[str, str]) -> None:
    if not settings.suite:
        raise UserError('`suite` is empty. Name benchmark files, or "builtin".')
    for pattern in own_patterns(settings.suite):
        if not any(names(pattern, path) for path in files):
            known = ["builtin", *(path for path in files if path.endswith(".py"))]
            raise UserError(
                f'`suite` has "{pattern}", which matches no Python file that git sees.'
                f"{suggestion(pattern, known) or ' Correct it in [tool.drcompile].'}"
            )


def check_against(settings: Settings, catalogue: Catalogue, files: dict[str, str]) -> None:
    """Settings must fit the suite that they come with."""
    check_suite_patterns(settings, files)
    for pattern in unmatched(settings, files):
        near = {*files, *(f"{PurePosixPath(path).parent}/**" for path in files)}
        raise UserError(
            f'`paths` has "{pattern}", which matches no file, so changes would go unmeasured.'
            f"{suggestion(pattern, sorted(near)) or ' Correct it in [tool.drcompile].'}"
        )
    if catalogue.clashes:
        raise UserError(catalogue.clashes[0])
    if catalogue.broken:  # A pattern may be right, and its file at fault.
        return
    # The catalogue also has the files that a change takes out of `suite`.
    suite = find_suite("", files, settings.suite)
    known = [
        name
        for name, entry in catalogue.entries.items()
        if (suite.builtin if PurePosixPath(entry.file).is_absolute() else entry.file in suite.files)
    ]
    if not known:
        raise UserError("The files in `suite` declare no benchmark. Add one with @benchmark.")
    check_patterns(settings.benchmarks, known, "In [tool.drcompile.benchmarks],")
