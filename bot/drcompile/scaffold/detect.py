"""Detecting a project's package and Python version, for `drcompile init`."""

import keyword
import logging
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import Specifier

from drcompile import pyproject
from drcompile.git.run import git, git_or_none, try_resolve
from drcompile.measure.environment.import_roots import import_roots, modules_of, project_name
from drcompile.pyproject import strings_at
from drcompile.scaffold.setup_command import IMPORTS_TORCH, read_text, requires

logger = logging.getLogger(__name__)

_NOT_THE_PRODUCT = re.compile(
    r"(tests?|testing|docs?|examples?|scripts?|tools|bench.*|perf|setup|conftest|noxfile|test_.*)"
)
_TRIGGERS = re.compile(r"""^["']?on["']? *:.*(\n([ \t#-].*|\r)?$)*""", re.MULTILINE)
_NAME = re.compile(r"""^name *: *(?:"(.+)"|'(.+)'|(\S.*?))\s*(?: #.*)?$""", re.MULTILINE)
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
    python: str = "3.12"
    """The Python version that the measure job installs."""
    directory: str = ""
    """Its folder in the repository."""
    has_daily_workflow: bool = False
    """An earlier `init` wrote a workflow for the daily refresh, which the history's now starts."""
    other_workflows: tuple[str, ...] | None = None
    """With `other-checks`, the workflows whose end refreshes the comment, as filter patterns."""


def detect_project(repo: Path, directory: str = "") -> DetectedProject:
    """Inspect the files in a folder of a checkout, including untracked ones."""
    folder = repo / directory
    files = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    package = _package(folder, files)
    is_torch = "torch/_dynamo/__init__.py" in files
    imports = git_or_none(folder, "grep", "--untracked", "-qE", IMPORTS_TORCH, "--", "*.py")
    document = pyproject.read(folder)
    uses_torch = is_torch or package is None or imports is not None or requires(folder, "torch")
    python = _python_version(folder, document)
    package = "torch" if is_torch else package
    daily = (repo / ".github/workflows/drcompile-daily.yml").exists()
    branch = _default_branch(folder)
    project = DetectedProject(branch, package, uses_torch, is_torch, python, directory, daily)
    logger.debug("Detected %s", project)
    return project


def pull_request_workflows(repo: Path) -> tuple[str, ...]:
    """Name the project's workflows that can run for a pull request's commit, as filter patterns."""
    names = []
    for file in sorted((repo / ".github/workflows").glob("*.y*ml")):
        text = read_text(file)
        triggers, named = _TRIGGERS.search(text), _NAME.search(text)
        runs_for_pulls = triggers and re.search(r"\b(pull_request(_target)?|push)\b", triggers[0])
        if runs_for_pulls and not file.name.startswith("drcompile"):
            name = next(filter(None, named.groups())) if named else f".github/workflows/{file.name}"
            names.append(re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name.replace("''", "'")))
    return tuple(dict.fromkeys(names))


def _python_version(folder: Path, document: pyproject.Table) -> str:
    """Choose a Python version that the project allows, since its installer refuses any other."""
    setting = "".join(strings_at(document, "tool", "drcompile", "python")).strip()
    if re.fullmatch(r"3\.\d+", setting):
        return setting
    required = strings_at(document, "project", "requires-python")
    required = required or strings_at(document, "tool", "poetry", "dependencies", "python")
    # The workflow sets up the newest patch release, which .99 stands for.
    bounds = _specifiers("".join(required))
    allowed = [python for python in _PYTHONS if all(f"{python}.99" in bound for bound in bounds)]
    pinned = re.search(r"\b3\.\d+", read_text(folder / ".python-version"))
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


def _package(folder: Path, files: list[str]) -> str | None:
    """Choose the package with the project's name, or else the one with the most modules."""
    roots = import_roots(folder)
    tops = [name.partition(".")[0] for name in modules_of(files, roots)]
    candidates = {
        top
        for top in set(tops) - {*roots, *sys.stdlib_module_names}
        if top.isidentifier() and not keyword.iskeyword(top) and not _NOT_THE_PRODUCT.fullmatch(top)
    }
    named = project_name(folder).replace("-", "_")
    return max(sorted(candidates), key=lambda top: (top == named, tops.count(top)), default=None)


def _default_branch(folder: Path) -> str:
    """The branch's name on GitHub. Unlike the base that `compare` picks, it ignores `upstream`."""
    if remote := git_or_none(folder, "symbolic-ref", "-q", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    usual = (name for name in ("main", "master", "trunk") if try_resolve(folder, f"heads/{name}"))
    return next(usual, None) or git_or_none(folder, "branch", "--show-current") or "main"
