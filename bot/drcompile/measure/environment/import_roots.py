"""Which folders of a checkout hold its importable code."""

import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from typing import Any


def import_roots(tree: Path) -> list[str]:
    """Relative, and in the order for the import path. "." is always last."""
    tools = read_pyproject(tree).get("tool")
    hatch = dig(tools, "hatch", "build", "targets", "wheel", "packages")
    named = [
        *dig(tools, "setuptools", "package-dir", ""),
        *dig(tools, "setuptools", "packages", "find", "where"),
        *(str(PurePosixPath(package).parent) for package in hatch),
        *dig(tools, "uv", "build-backend", "module-root"),
        *dig(tools, "maturin", "python-source"),
        *dig(tools, "pdm", "build", "package-dir"),
    ]
    usual = [
        name for name in ("src", "lib", "python") if not (tree / name / "__init__.py").exists()
    ]
    inside = [PurePosixPath(name) for name in (*named, *usual)]
    roots = [str(p) for p in inside if p.parts and not p.is_absolute() and ".." not in p.parts]
    return [*dict.fromkeys(root for root in roots if (tree / root).is_dir()), "."]


def modules_of(paths: Iterable[str], roots: Collection[str]) -> dict[str, str]:
    """The path of each module that these files provide under these roots."""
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
    """As installers spell it, or empty."""
    return re.sub(r"[-_.]+", "-", "".join(dig(read_pyproject(tree), "project", "name"))).lower()


def read_pyproject(tree: Path) -> dict[str, Any]:
    try:
        return tomllib.loads((tree / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def dig(table: Any, *keys: str) -> list[str]:
    """The strings that stand under these keys, whatever the file holds."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return [
        each for each in (table if isinstance(table, list) else [table]) if isinstance(each, str)
    ]
