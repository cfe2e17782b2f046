"""Making each side ready to run: its checkout, its environment and its import path."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import submodules_in
from drcompile.measure.build.builder import Build, build_sides
from drcompile.measure.environment.import_roots import import_roots, modules_of
from drcompile.measure.environment.interpreter import (
    choose_python,
    inspect_python,
    pinned_variables,
)
from drcompile.measure.environment.overlay import lay_over, refuse_native_changes
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.virtualenv import active_variables, compile_packages
from drcompile.measure.environment.workspace import Workspace
from drcompile.measure.progress import Progress
from drcompile.measure.sandbox.private_folders import Sandboxes

logger = logging.getLogger(__name__)


def prepare_sides(
    space: Workspace, settings: Settings, pythons: Mapping[str, str | None], progress: Progress
) -> list[Side]:
    """Check out and build each of `space.commits`. `pythons` may name a side's interpreter."""
    if settings.overlay:
        submodules = {path for files in space.files.values() for path in submodules_in(files)}
        refuse_native_changes(space.changed, submodules)
    # A named interpreter is an environment that is already installed.
    to_build = [name for name in space.commits if not pythons.get(name)]
    needs_setup = to_build and settings.setup and settings.setup.strip()
    builds = build_sides(space, settings, to_build, progress) if needs_setup else {}
    sides = [
        _prepare_side(space, settings, name, builds.get(name), pythons.get(name), progress)
        for name in space.commits
    ]
    for side in sides:
        import_path = [*side.path_prepend, "<the environment>", *side.path_append]
        python = f"{side.python.executable} ({side.python.version})"
        logger.debug("%s uses %s, and imports from %s", side.name, python, import_path)
    return sides


def _prepare_side(
    space: Workspace,
    settings: Settings,
    name: str,
    build: Build | None,
    python: str | None,
    progress: Progress,
) -> Side:
    folder, files = space.folder / name, space.files[name]
    tree = folder / "tree"
    if build:
        variables = active_variables(settings, folder)
    else:
        progress.stage(f"Checking out {name}")
        space.check_out(name, settings.directory)
        (folder / "tmp").mkdir()
        variables = pinned_variables(settings) | {"TMPDIR": str(folder / "tmp")}
        executable = choose_python(settings, space.repo, python)
        build = Build(inspect_python(executable, variables, settings.overlay))
        if python:  # If only one of two environments had byte code, their imports would differ.
            compile_packages(build.python.executable, variables)
    roots = import_roots(tree, settings.directory)
    for package in () if build.failure else settings.overlay:
        _overlay(space, package, build.python.folders[package], tree, roots)
    paths = [str(tree / root) for root in roots]
    # What `setup` installed has the built files, so the checkout must not hide it.
    installed = build.python.executable.startswith(f"{folder}/") and not settings.overlay
    return Side(
        name,
        folder,
        files,
        modules_of(files, roots),
        build.python,
        variables,
        path_prepend=[] if installed else paths,
        path_append=paths if installed else [],
        sandboxes=Sandboxes(folder, variables, settings.env),
        failure=build.failure,
        installed_names=build.installed_names,
        built_native_code=build.has_native_code and not build.reused,
        directory=settings.directory,
    )


def _overlay(
    space: Workspace, name: str, installed: str | None, tree: Path, roots: Sequence[str]
) -> None:
    if installed is None:
        raise UserError(
            f"`overlay` names {name}, which the benchmarks' Python has not installed. "
            "Install a build of it that is close to this checkout."
        )
    package = next((tree / root / name for root in roots if (tree / root / name).is_dir()), None)
    if package is None:
        raise UserError(
            f"`overlay` names {name}, but the checkout has no such folder. Correct or remove it."
        )
    tracked = {path for files in space.files.values() for path in files}
    lay_over(Path(installed), package, tree, tracked)
