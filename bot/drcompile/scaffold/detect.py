"""What `drcompile init` can tell of a project from its files."""

import keyword
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from drcompile.git.run import git, git_or_none, try_resolve
from drcompile.measure.environment.import_roots import (
    dig,
    import_roots,
    modules_of,
    project_name,
    read_pyproject,
)

_NOT_THE_PRODUCT = re.compile(
    r"(tests?|testing|docs?|examples?|scripts?|tools|bench.*|perf|setup|conftest|noxfile|test_.*)"
)
# The installers live in a place of their own, so that their needs cannot clash with the project's.
_LOCKS = {
    "uv.lock": "pip install uv && uv sync --inexact --no-dev",
    "poetry.lock": "pip install uv && uvx poetry install --only main",
    "pdm.lock": "pip install uv && uvx pdm sync --prod",
}
_NIGHTLY = "pip install --pre torch --index-url https://download.pytorch.org/whl/nightly/cpu"
_IMPORTS_TORCH = r"^\s*(import|from) torch\b"
# The minor versions that the worker runs on, the template's own first.
_PYTHONS = (12, 13, 11, 14, 10)


@dataclass(frozen=True)
class DetectedProject:
    trunk: str
    package: str | None
    """What the example imports."""
    uses_torch: bool
    is_torch: bool
    setup: str | None
    python: str = "3.12"
    """What the measure job sets up."""


def detect_project(repo: Path) -> DetectedProject:
    files = git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    package = _package(repo, files)
    is_torch = "torch/_dynamo/__init__.py" in files
    imports = git_or_none(repo, "grep", "--untracked", "-qE", _IMPORTS_TORCH, "--", "*.py")
    manifests = "\n".join(_read(repo / name) for name in ("pyproject.toml", "requirements.txt"))
    named = re.search(r"""(^|["'])torch(?![\w.-])""", manifests, re.MULTILINE)
    uses_torch = is_torch or package is None or imports is not None or named is not None
    setup = _NIGHTLY if is_torch else _setup(repo, uses_torch)
    package = "torch" if is_torch else package
    return DetectedProject(_trunk(repo), package, uses_torch, is_torch, setup, _python(repo))


def _python(repo: Path) -> str:
    """One that the project allows, since its installer refuses any other."""
    tables = read_pyproject(repo)
    own = re.fullmatch(r"3\.\d+", "".join(dig(tables, "tool", "drcompile", "python")).strip())
    if own:
        return own[0]
    wanted = dig(tables, "project", "requires-python")
    wanted = wanted or dig(tables, "tool", "poetry", "dependencies", "python")
    bounds = re.findall(r"([<>=!~^]*)\s*3\.(\d+)(\.[\d*]+)?", "".join(wanted))
    allowed = [minor for minor in _PYTHONS if all(_allows(minor, *bound) for bound in bounds)]
    pinned = re.search(r"\b3\.(\d+)", _read(repo / ".python-version"))
    if pinned and int(pinned[1]) in allowed:
        return f"3.{pinned[1]}"
    return f"3.{(allowed or _PYTHONS)[0]}"


def _allows(minor: int, operator: str, bound: str, patch: str) -> bool:
    """Whether the newest release of that minor version meets one bound."""
    if operator in (">", ">=", "^") or (operator == "~=" and not patch):
        return minor >= int(bound)
    if operator in ("<", "<="):
        return minor < int(bound)
    if operator == "!=":
        return minor != int(bound) or patch != ".*"
    return minor == int(bound)


def _setup(repo: Path, uses_torch: bool) -> str | None:
    """It asks for torch by name, since a project may list that only as an extra, or not at all."""
    torch = " torch" if uses_torch else ""
    for lock, command in _LOCKS.items():
        if (repo / lock).is_file():
            return f"{command} && pip install torch" if uses_torch else command
    # An extension's setup.py needs torch to run at all, and pip's isolated build would hide it.
    if re.search(_IMPORTS_TORCH, _read(repo / "setup.py"), re.MULTILINE):
        return "pip install torch setuptools ninja && pip install --no-build-isolation -e ."
    tables = r"^\s*\[(project|build-system|tool\.poetry)\]"
    builds = re.search(tables, _read(repo / "pyproject.toml"), re.MULTILINE)
    if builds or (repo / "setup.py").is_file():
        return f"pip install -e .{torch}"
    if (repo / "requirements.txt").is_file():
        return f"pip install -r requirements.txt{torch}"
    return "pip install torch" if uses_torch else None


def _package(repo: Path, files: list[str]) -> str | None:
    """The one with the project's name, or else the one with the most modules."""
    roots = import_roots(repo)
    tops = [name.partition(".")[0] for name in modules_of(files, roots)]
    known = {
        top
        for top in set(tops) - {*roots, *sys.stdlib_module_names}
        if top.isidentifier() and not keyword.iskeyword(top) and not _NOT_THE_PRODUCT.fullmatch(top)
    }
    named = project_name(repo).replace("-", "_")
    return max(sorted(known), key=lambda top: (top == named, tops.count(top)), default=None)


def _trunk(repo: Path) -> str:
    if remote := git_or_none(repo, "symbolic-ref", "-q", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    usual = (name for name in ("main", "master", "trunk") if try_resolve(repo, f"heads/{name}"))
    return next(usual, None) or git_or_none(repo, "branch", "--show-current") or "main"


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
