"""Making each side ready to run: its checkout, its environment and its import path."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.measure.checkout import check_out
from drcompile.measure.import_roots import import_roots, modules_of
from drcompile.measure.interpreter import choose_python, inspect_python, pinned_variables
from drcompile.measure.overlay import lay_over, refuse_native_changes
from drcompile.measure.progress import Progress
from drcompile.measure.side import Side
from drcompile.measure.workspace import Workspace


def prepare_sides(
    space: Workspace, settings: Settings, pythons: Mapping[str, str | None], progress: Progress
) -> list[Side]:
    """One for each of `space.commits`. `pythons` may name an interpreter for a side."""
    if settings.overlay:
        submodules = {
            p for files in space.files.values() for p, e in files.items() if "commit" in e
        }
        refuse_native_changes(space.changed, submodules)
    sides = []
    for name, commit in space.commits.items():
        progress.stage(f"Checking out {name}")
        folder = space.folder / name
        tree = folder / "tree"
        check_out(space.store, commit, tree, space.repo)
        (folder / "tmp").mkdir()
        variables = pinned_variables(settings) | {"TMPDIR": str(folder / "tmp")}
        executable = choose_python(settings, space.repo, pythons.get(name))
        python = inspect_python(executable, variables, settings.overlay)
        roots = import_roots(tree)
        for package in settings.overlay:
            _overlay(space, package, python.folders[package], tree, roots)
        paths = [str(tree / root) for root in roots]
        files = space.files[name]
        sides.append(
            Side(name, folder, files, modules_of(files, roots), python, variables, paths, [])
        )
    return sides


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
            f"`overlay` names {name}, but the checkout has no such folder. Take it out."
        )
    tracked = {path for files in space.files.values() for path in files}
    lay_over(Path(installed), package, tree, tracked)
