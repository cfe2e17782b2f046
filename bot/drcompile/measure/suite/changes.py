"""Choosing the suite of each side, and finding what a change does to the suite and the settings."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from drcompile.config import Settings, settings_file
from drcompile.errors import UserError, naming_environment
from drcompile.git.checkout import fetch_missing_files, snapshot
from drcompile.git.run import list_files, try_resolve
from drcompile.git.settings_files import files_with_settings, settings_at
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.suite.checks import (
    check_directory,
    check_file_patterns,
    check_suite_patterns,
)
from drcompile.measure.suite.install import Suite, find_suite
from drcompile.suite_files import benchmark_files, own_patterns
from drcompile.text import storable
from drcompile.watched_paths import lacks_suite

logger = logging.getLogger(__name__)

WORKING_TREE = "the working tree"


@dataclass(frozen=True)
class Suites:
    """The suites of both sides, and how the change affects them."""

    base: Suite
    head: Suite
    head_settings: Settings | None
    """The settings as the change would leave them. They are validated, and never applied."""
    changed_files: list[str]
    changed_settings: list[str]
    notes: list[str]

    @property
    def paths(self) -> set[str]:
        """The benchmark files and helpers of either side."""
        return self.base.files_and_helpers.keys() | self.head.files_and_helpers.keys()


def find_suites(
    space: Workspace,
    whole: Settings,
    environment: str,
    target: str | None,
    settings_from: str | None,
) -> Suites:
    """Find the suite that each side has for one environment of the settings `whole`.

    If the merge base has no benchmark files, those of the `target` commit are used. If head has
    none either, the last resort is `settings_from`, which is a commit or WORKING_TREE.
    """
    settings = whole.of(environment)
    check_directory(settings, [path for files in space.files.values() for path in files])
    try:
        at_head = settings_at(space.store, space.commits["head"], whole.directory, " at head")
    except UserError:
        # Broken settings must not land: they would fail every later pull request.
        if whole.file in space.changed:
            raise
        at_head = None
    defaults = Settings(directory=whole.directory)
    at_base = _valid_settings_at(space, space.commits["base"], whole) or defaults
    changed_settings = (at_head or defaults).differences(at_base)
    head_settings, base_settings = _like(settings, at_head), _like(settings, at_base) or defaults
    if at_head:
        _check_changed_environments(at_head, at_base, space.files["head"])
    notes = _ignored_settings(space, whole, settings)
    if (
        target
        and settings_from
        and (extended := _with_target_suite(space, whole, settings, target))
    ):
        settings = extended
        notes.append("The base branch keeps its benchmarks elsewhere, so its own `suite` ran.")

    base = at_merge_base = find_suite(space.commits["base"], space.files["base"], settings)
    searched = settings
    if head_settings and head_settings.suite != base_settings.suite:
        searched = _with_patterns(settings, head_settings.suite)
    head = find_suite(space.commits["head"], space.files["head"], searched)
    if not base.files and target:
        base = find_suite(target, _files_at(space, target), settings)
    if not base.files and not head.files and own_patterns(settings.suite) and settings_from:
        uncommitted = settings_from == WORKING_TREE
        commit = snapshot(space.repo, space.store) if uncommitted else settings_from
        base = find_suite(commit, _files_at(space, commit), settings)
    if base.files and not at_merge_base.files and not head.files:
        head = base  # The change is older than the suite, so it has deleted no benchmark.
    if not base.files and not head.files and not base.builtin:
        check_suite_patterns(settings, space.files["head"])
    for side, suite in (("base", base), ("head", head)):
        logger.debug("The suite of %s is from %s: %s", side, suite.commit, suite.paths())

    suite_paths = at_merge_base.files_and_helpers.keys() | head.files_and_helpers.keys()
    changed_files = [storable(path) for path in space.changed if path in suite_paths]
    if head_settings:
        head_settings = _to_validate(head_settings, base_settings, settings, searched.suite)
    return Suites(base, head, head_settings, changed_files, changed_settings, notes)


def _valid_settings_at(space: Workspace, commit: str, whole: Settings) -> Settings | None:
    try:
        return settings_at(space.store, commit, whole.directory)
    except UserError:
        return None


def _like(settings: Settings, other: Settings | None) -> Settings | None:
    """Return the same environment of another commit's settings, if they have it in that folder."""
    if other is None or settings.environment not in other.environment_names:
        return None
    same = other.of(settings.environment)
    return same if same.directory == settings.directory else None


def _check_changed_environments(head: Settings, base: Settings, files: Collection[str]) -> None:
    """Check all that needs no build. A new environment first runs after it has landed."""
    for name, table in head.environments.items():
        if table != base.environments.get(name):
            with naming_environment(name):
                check_file_patterns(head.of(name), files)


def _ignored_settings(space: Workspace, whole: Settings, settings: Settings) -> list[str]:
    """Say so if an environment's own pyproject.toml has settings."""
    file = settings_file(settings.directory)
    if file == whole.file or file not in files_with_settings(space.store, space.commits["head"]):
        return []
    return [f"The settings in `{file}` do not apply. Move them to `{whole.file}`."]


def _files_at(space: Workspace, commit: str) -> dict[str, str]:
    if try_resolve(space.repo, commit):
        fetch_missing_files(space.repo, commit)
    return list_files(space.store, commit)


def _with_patterns(settings: Settings, patterns: Iterable[str]) -> Settings:
    suite = tuple(dict.fromkeys((*settings.suite, *patterns)))
    return settings.model_copy(update={"suite": suite})


def _with_target_suite(
    space: Workspace, whole: Settings, settings: Settings, target: str
) -> Settings | None:
    """Add the base branch's own `suite`, if its benchmarks are not where `settings` look.

    That is the case on a release branch after the default branch has moved its benchmarks.
    """
    if not lacks_suite(settings, space.files["base"]):
        return None
    files = _files_at(space, target)
    target_settings = _like(settings, _valid_settings_at(space, target, whole))
    if target_settings is None or not lacks_suite(settings, files):
        return None
    if set(benchmark_files(target_settings, files)) <= set(benchmark_files(settings, files)):
        return None
    extended = _with_patterns(settings, own_patterns(target_settings.suite))
    return extended.model_copy(update={"helpers": target_settings.helpers})


def _to_validate(
    head: Settings, base: Settings, in_force: Settings, searched: tuple[str, ...]
) -> Settings | None:
    """Return head's settings, without inherited values that the base branch has since changed.

    None if head's `suite` names files that were not searched for benchmarks.
    """
    if not set(head.suite) <= set(searched):
        return None
    dropped = base.benchmarks.keys() - in_force.benchmarks.keys()
    if head.environments:
        # A change to one environment alone can leave such a pattern without a match, unnoticed.
        dropped |= {key for key in base.benchmarks if not head.environment_of(key)}
    tables = {key: table for key, table in head.benchmarks.items() if key not in dropped}
    paths = None if head.paths == base.paths != in_force.paths else head.paths
    helpers = None if head.helpers == base.helpers != in_force.helpers else head.helpers
    return head.model_copy(update={"benchmarks": tables, "paths": paths, "helpers": helpers})
