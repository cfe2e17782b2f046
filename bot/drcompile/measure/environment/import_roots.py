"""Which folders of a checkout hold its importable code."""

from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from drcompile import pyproject
from drcompile.pyproject import strings_at

USUAL_ROOTS = ("src", "lib", "python")


def import_roots(tree: Path, directory: str = "") -> list[str]:
    """Return the folders to put on the import path, relative to `tree`. `directory` is last."""
    return [str(PurePosixPath(directory, root)) for root in _roots_in(tree / directory)]


def _roots_in(tree: Path) -> list[str]:
    tools = pyproject.table_at(pyproject.read(tree), "tool")
    hatch = strings_at(tools, "hatch", "build", "targets", "wheel", "packages")
    named = [
        *strings_at(tools, "setuptools", "package-dir", ""),
        *strings_at(tools, "setuptools", "packages", "find", "where"),
        *(str(PurePosixPath(package).parent) for package in hatch),
        *strings_at(tools, "uv", "build-backend", "module-root"),
        *strings_at(tools, "maturin", "python-source"),
        *strings_at(tools, "pdm", "build", "package-dir"),
    ]
    usual = [name for name in USUAL_ROOTS if not (tree / name / "__init__.py").exists()]
    folders = [PurePosixPath(name) for name in (*named, *usual)]
    roots = [
        str(folder)
        for folder in folders
        if folder.parts and not folder.is_absolute() and ".." not in folder.parts
    ]
    return [*dict.fromkeys(root for root in roots if (tree / root).is_dir()), "."]


def modules_of(paths: Iterable[str], roots: Collection[str]) -> dict[str, str]:
    """Map each module's name to its file. If two roots have the same module, the first wins."""
    modules: dict[str, str] = {}
    files = [path for path in paths if path.endswith(".py")]
    for root in roots:
        prefix = "" if root == "." else f"{root}/"
        for path in files:
            if path.startswith(prefix):
                name = path[len(prefix) : -len(".py")].removesuffix("/__init__")
                modules.setdefault(name.replace("/", "."), path)
    return modules


def project_name(tree: Path) -> str:
    """Return the project's normalized package name, or "" if it has none."""
    return canonicalize_name("".join(strings_at(pyproject.read(tree), "project", "name")))
