"""Detecting a project's package, installer and Python version, for `drcompile init`."""

import keyword
import logging
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import Specifier

from drcompile import pyproject
from drcompile.git.run import git, git_or_none, try_resolve
from drcompile.measure.environment.import_roots import import_roots, modules_of, project_name
from drcompile.pyproject import strings_at
from drcompile.text import decode

logger = logging.getLogger(__name__)

_NOT_THE_PRODUCT = re.compile(
    r"(tests?|testing|docs?|examples?|scripts?|tools|bench.*|perf|setup|conftest|noxfile|test_.*)"
)
# uvx gives an installer its own environment, so its dependencies cannot clash with the project's.
_LOCKS = {
    "uv.lock": "pip install uv && uv sync --inexact --no-dev",
    "poetry.lock": "pip install uv && uvx poetry install --only main",
    "pdm.lock": "pip install uv && uvx pdm sync --prod",
}
_NIGHTLY = "pip install --pre torch --index-url https://download.pytorch.org/whl/nightly/cpu"
_IMPORTS_TORCH = r"^\s*(import|from) torch\b"
# The versions that the worker runs on, in order of preference.
_PYTHONS = ("3.12", "3.13", "3.11", "3.14", "3.10")


@dataclass(frozen=True)
class DetectedProject:
    """What `drcompile init` needs to know about a project."""

    default_branch: str
    package: str | None
    """The package that the example benchmark imports."""
    uses_torch: bool
    is_torch: bool
    setup: str | None
    python: str = "3.12"
    """The Python version that the measure job installs."""


def detect_project(repo: Path) -> DetectedProject:
    """Inspect the files of a checkout, including untracked ones."""
    files = git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    package = _package(repo, files)
    is_torch = "torch/_dynamo/__init__.py" in files
    imports = git_or_none(repo, "grep", "--untracked", "-qE", _IMPORTS_TORCH, "--", "*.py")
    document = pyproject.read(repo)
    strings = "\n".join([*_all_strings(document), _read(repo / "requirements.txt")])
    requires = re.search(r"^torch(?![\w.-])", strings, re.MULTILINE)
    uses_torch = is_torch or package is None or imports is not None or requires is not None
    setup = _NIGHTLY if is_torch else _setup(repo, document, uses_torch)
    python = _python_version(repo, document)
    package = "torch" if is_torch else package
    project = DetectedProject(_default_branch(repo), package, uses_torch, is_torch, setup, python)
    logger.debug("Detected %s", project)
    return project


def _all_strings(value: object) -> Iterator[str]:
    """Every key and string in a TOML value. Each packaging tool lists dependencies its own way."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _all_strings(item)


def _python_version(repo: Path, document: pyproject.Table) -> str:
    """Choose a Python version that the project allows, since its installer refuses any other."""
    setting = "".join(strings_at(document, "tool", "drcompile", "python")).strip()
    if re.fullmatch(r"3\.\d+", setting):
        return setting
    required = strings_at(document, "project", "requires-python")
    required = required or strings_at(document, "tool", "poetry", "dependencies", "python")
    # The workflow sets up the newest patch release, which .99 stands for.
    bounds = _specifiers("".join(required))
    allowed = [python for python in _PYTHONS if all(f"{python}.99" in bound for bound in bounds)]
    pinned = re.search(r"\b3\.\d+", _read(repo / ".python-version"))
    return pinned[0] if pinned and pinned[0] in allowed else (allowed or _PYTHONS)[0]


def _specifiers(required: str) -> list[Specifier]:
    """Read the bounds of a Python requirement, in the standard syntax or Poetry's."""
    specifiers = []
    for operator, minor, patch in re.findall(r"([<>=!~^]*)\s*(3\.\d+)(\.\d+|\.\*)?", required):
        if operator == "!=":
            specifiers.append(f"!={minor}{patch}")
        elif operator in ("<", "<=", ">", ">=", "~=", "^"):
            specifiers.append(f"{operator.replace('^', '>=')}{minor}{patch.removesuffix('.*')}")
        else:  # An exact version, or Poetry's `~`. The workflow only chooses the minor version.
            specifiers.append(f"=={minor}.*")
    return [Specifier(text) for text in specifiers]


def _setup(repo: Path, document: pyproject.Table, uses_torch: bool) -> str | None:
    """Choose a `setup` command. It names torch, which a project may list only as an extra."""
    torch = " torch" if uses_torch else ""
    for lock, command in _LOCKS.items():
        if (repo / lock).is_file():
            return f"{command} && pip install torch" if uses_torch else command
    # An extension's setup.py needs torch to run at all, and pip's isolated build would hide it.
    if re.search(_IMPORTS_TORCH, _read(repo / "setup.py"), re.MULTILINE):
        return "pip install torch setuptools ninja && pip install --no-build-isolation -e ."
    is_package = document.keys() & {"project", "build-system"}
    if (
        is_package
        or pyproject.table_at(document, "tool", "poetry")
        or (repo / "setup.py").is_file()
    ):
        return f"pip install -e .{torch}"
    if (repo / "requirements.txt").is_file():
        return f"pip install -r requirements.txt{torch}"
    return "pip install torch" if uses_torch else None


def _package(repo: Path, files: list[str]) -> str | None:
    """Choose the package with the project's name, or else the one with the most modules."""
    roots = import_roots(repo)
    tops = [name.partition(".")[0] for name in modules_of(files, roots)]
    candidates = {
        top
        for top in set(tops) - {*roots, *sys.stdlib_module_names}
        if top.isidentifier() and not keyword.iskeyword(top) and not _NOT_THE_PRODUCT.fullmatch(top)
    }
    named = project_name(repo).replace("-", "_")
    return max(sorted(candidates), key=lambda top: (top == named, tops.count(top)), default=None)


def _default_branch(repo: Path) -> str:
    """The branch's name on GitHub. Unlike the base that `compare` picks, it ignores `upstream`."""
    if remote := git_or_none(repo, "symbolic-ref", "-q", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    usual = (name for name in ("main", "master", "trunk") if try_resolve(repo, f"heads/{name}"))
    return next(usual, None) or git_or_none(repo, "branch", "--show-current") or "main"


def _read(file: Path) -> str:
    return decode(file.read_bytes()) if file.is_file() else ""
