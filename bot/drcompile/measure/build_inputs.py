"""Which files a build depends on, beyond copying them."""

import contextlib
import os
import posixpath
import re
import shutil
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from drcompile.measure.counters import WORKER
from drcompile.measure.environments import site_packages
from drcompile.measure.git import read_file
from drcompile.measure.overlay import is_native
from drcompile.measure.workspace import Workspace

_SOURCE = (".py", ".pyi", ".md", ".rst")
_BUILD_SCRIPTS = {"setup.py", "hatch_build.py", "pdm_build.py", "conanfile.py"}
_RECIPES = ("CMakeLists.txt", "Makefile", "GNUmakefile", "meson.build", "build.rs", "SConstruct")
_RECIPES_END = (".cmake", ".mk", "setup.cfg", "MANIFEST.in", "justfile")
_CHECKERS = {"drcompile", "ruff", "black", "isort", "mypy", "pyright", "ty", "pyrefly", "pylint"}
_CHECKERS |= {"pytest", "coverage", "codespell", "tox", "importlinter"}
_MANIFEST = re.compile(r"(^|/)((requirements|constraints)[\w.-]*\.txt|(uv|poetry|pdm)\.lock)$")
_NAMED = re.compile(r"[\w.*/-]*\.(?:pyi?|md|rst)\b")


@dataclass
class Trace:
    """What the Python processes of one `setup` ran or read."""

    variables: dict[str, str]
    files: set[str] = field(default_factory=set)
    complete: bool = True


@contextlib.contextmanager
def traced(folder: Path, variables: Mapping[str, str]) -> Iterator[Trace]:
    """uv's build environments are reached by PYTHONPATH, and pip's, which reset it, by a .pth."""
    home = folder / "witness"  # Not in TMPDIR, which `setup` may empty.
    home.mkdir()
    script = str(shutil.copy(Path(WORKER).with_name("witness.py"), home / "sitecustomize.py"))
    hooks = [site / "_drcompile_witness.pth" for site in site_packages(folder)]
    scope = {"__name__": "witness", "__file__": script}
    for hook in hooks:
        hook.write_text(f"import io; exec(io.FileIO({script!a}).read(), {scope!a})\n")
    path = os.pathsep.join(filter(None, (str(home), variables.get("PYTHONPATH"))))
    trace = Trace({**variables, "PYTHONPATH": path})
    yield trace
    has_pip = any((site / "pip").is_dir() for site in site_packages(folder))
    trace.complete = all(hook.exists() for hook in hooks) or not has_pip
    for hook in hooks:
        hook.unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        trace.files = set(os.fsdecode((home / "seen").read_bytes()).split("\0"))


def first_build_file(space: Workspace) -> str | None:
    """A changed file that is plainly more than source, whatever the build turns out to do."""
    for path in space.changed:
        entries = [files[path] for files in space.files.values() if path in files]
        if path.startswith(".github/") and path.endswith((".yml", ".yaml")):
            continue
        if path == "pyproject.toml":
            before, after = (
                _build_tables(read_file(space.store, commit, path))
                for commit in space.commits.values()
            )
            if before is None or before != after:
                return path
        elif (
            not path.endswith(_SOURCE)
            or posixpath.basename(path) in _BUILD_SCRIPTS
            or not all(entry.startswith("100") for entry in entries)  # A link or a submodule.
        ):
            return path
    return None


def unbuilt_notes(space: Workspace) -> list[str]:
    """What a change does that only `setup` could show, for a project that has none."""
    missed = [path for path in space.changed if is_native(path) or _MANIFEST.search(path)]
    if "pyproject.toml" in space.changed:
        before, after = (
            _needs(read_file(space.store, commit, "pyproject.toml"))
            for commit in space.commits.values()
        )
        missed += ["pyproject.toml"] if before != after else []
    return [
        f"`{path}` changes, but no `setup` ran, so both sides ran the same packages and "
        "binaries. To measure such changes, let `setup` in [tool.drcompile] build each side."
        for path in missed[:1]
    ]


def _needs(data: bytes | None) -> list[object]:
    project = (_build_tables(data) or {}).get("project")
    keys = ("dependencies", "optional-dependencies")
    return [project.get(key) if isinstance(project, dict) else None for key in keys]


def _build_tables(data: bytes | None) -> dict[str, Any] | None:
    try:
        document = tomllib.loads((data or b"").decode("utf-8-sig"))
        tools = {k: v for k, v in document.get("tool", {}).items() if k not in _CHECKERS}
    except (ValueError, AttributeError):
        return None
    return document | {"tool": tools}


def named_patterns(command: str, tree: Path, files: Collection[str]) -> set[str]:
    """Globs for the source files that the command and the build's recipes mention.

    Tools that are not written in Python leave no trace, so their recipes are read instead.
    """
    patterns = set(_patterns(command, "", globs=True))
    scripts = _scripts(command, files)
    waiting = [*scripts, *(p for p in files if _is_recipe(p) and p not in scripts)]
    for path in waiting:
        with contextlib.suppress(OSError):
            data = (tree / path).read_bytes()[: 2**20]
            toml = path.endswith("pyproject.toml")
            text = str(_build_tables(data)) if toml else data.decode(errors="replace")
            patterns.update(_patterns(text, posixpath.dirname(path), globs=path in scripts))
            if path in scripts:
                waiting += (more := _scripts(text, files) - scripts)
                scripts |= more
    return patterns


def _is_recipe(path: str) -> bool:
    return posixpath.basename(path) in (*_RECIPES, "pyproject.toml") or path.endswith(_RECIPES_END)


def _scripts(text: str, files: Collection[str]) -> set[str]:
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", text)}
    return {w for w in words if w in files and not w.endswith(_SOURCE) and not _is_recipe(w)}


def _patterns(text: str, folder: str, *, globs: bool) -> Iterator[str]:
    for word in _NAMED.findall(text):
        name = re.sub(r"^(\.{0,2}/)+", "", word)
        if not globs and name.startswith("*"):
            continue  # In a recipe, every file is only ever linted, packed or cleaned.
        # A bare name is near its recipe. A path may start at a variable, so anywhere.
        start = f"{folder}/" if folder and name == word and "/" not in name else ""
        yield from (f"{start}{name}", f"{start}*/{name}")


def first_input(changed: Iterable[str], inputs: Collection[str], globs: set[str]) -> str | None:
    """`inputs` are the tracked files that the build was seen to use or to rewrite."""
    for path in changed:
        if PurePosixPath(path).stem.upper() == "README":
            continue  # It goes only into the package's description.
        if path in inputs or any(fnmatchcase(path, glob) for glob in globs):
            return path
    return None


def beside_input(added: Iterable[str], inputs: Collection[str]) -> str | None:
    """A generator that ran on a folder's files may take a new one as well."""
    lone = re.compile(r"(^|/)(__init__|__about__|_*version_*|setup)\.py$|\.(md|rst)$")
    folders = {posixpath.dirname(path) for path in inputs if not lone.search(path)}
    return next((p for p in added if p.endswith(".py") and posixpath.dirname(p) in folders), None)
