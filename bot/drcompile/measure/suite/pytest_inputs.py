"""Giving both sides the merge base's version of what pytest reads from outside the suite.

Only pytest knows which files those are, so this comes after the tests have been collected.
"""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from drcompile.measure.environment.side import Side
from drcompile.measure.suite.changes import Suites
from drcompile.measure.suite.collect import CollectedSuite
from drcompile.measure.suite.install import Suite, locations
from drcompile.pytest_entry import is_within
from drcompile.text import storable

# pytest has one section in each of these, so they cannot be replaced whole.
_SHARED_SETTINGS = {"pyproject.toml", "setup.cfg", "tox.ini"}


def with_fixture_files(
    suites: Suites, at_base: CollectedSuite, sides: Sequence[Side], changed: Collection[str]
) -> Suites:
    """Add the changed files that define the merge base's tests or their fixtures, as helpers."""
    base, head = sides
    defining = {Path(file) for each in at_base.pytest_inputs.values() for file in each["files"]}
    new = [
        path
        for path in sorted({*changed} - suites.paths)
        if path in base.files and not defining.isdisjoint(locations(base, path))
    ]

    def extended(suite: Suite, side: Side) -> Suite:
        own = {path: side.files[path] for path in new if path in side.files}
        return replace(suite, files_and_helpers=suite.files_and_helpers | own)

    return replace(
        suites,
        base=extended(suites.base, base),
        head=extended(suites.head, head),
        changed_files=[*suites.changed_files, *map(storable, new)],
    )


def pin_pytest_settings(
    at_base: CollectedSuite,
    at_head: CollectedSuite,
    suite: Suite,
    sides: Sequence[Side],
    changed: Collection[str],
) -> None:
    """Have the tests of `at_base` run with its pytest settings, whatever the change did to them."""
    base, options = sides[0], {}
    shared = [path for path in changed if posixpath.basename(path) in _SHARED_SETTINGS]
    for file, inputs in at_base.pytest_inputs.items():
        settings, added = base.relative(inputs["settings"]), []
        edited = settings in changed and settings not in suite.files_and_helpers
        if edited or any(is_within(file, posixpath.dirname(path)) for path in shared):
            pinned = settings if settings in suite.files_and_helpers else _copy(settings, sides)
            added += ["-c", posixpath.relpath(f"/{pinned}", f"/{base.directory}")]
        if at_head.pytest_inputs.get(file, inputs)["warnings"] != inputs["warnings"]:
            # A change may add a warning, together with a filter that keeps it from being an error.
            added += ["-W", "default"]
        options[file] = added
    for name, info in at_base.benchmarks.items():
        at_base.benchmarks[name] = replace(info, pytest=(*info.pytest, *options.get(info.file, ())))


def _copy(settings: str, sides: Sequence[Side]) -> str:
    """Put the base's file beside the original on both sides, so that its paths mean the same."""
    base = sides[0]
    if settings in base.files:
        content = (base.tree / settings).read_bytes()
    else:
        settings, content = posixpath.join(base.directory, "none.ini"), b"[pytest]\n"
    folder, name = posixpath.split(settings)
    copy = posixpath.join(folder, f".drcompile-{name}")
    for side in sides:
        file = side.tree / copy
        # A pull request can make any folder a link to somewhere else.
        if file.parent.resolve().is_relative_to(side.folder):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            file.write_bytes(content)
    return copy
