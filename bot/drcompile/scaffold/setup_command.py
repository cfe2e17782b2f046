"""Choosing the `setup` command that `drcompile init` writes."""

import importlib.metadata
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from drcompile import pyproject
from drcompile.text import decode

IMPORTS_TORCH = r"^\s*(import|from) torch\b"
NIGHTLY = "pip install --pre torch --index-url https://download.pytorch.org/whl/nightly/cpu"

# PyPI's torch brings gigabytes of CUDA.
_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_TORCH = "torch(vision|audio)?=="
_TEST_GROUPS = ("test", "tests", "testing", "dev")


class _Installer(NamedTuple):
    """The commands for a lock file, and the options that choose what they cover."""

    install: str
    export: str
    main_only: str
    extra: str


# uvx gives an installer its own environment, so its dependencies cannot clash with the project's.
_LOCKS = {
    "uv.lock": _Installer(
        "uv sync --inexact", "uv export --frozen --no-hashes", "--no-dev", "--extra"
    ),
    "poetry.lock": _Installer(
        "uvx poetry install",
        "uvx --with poetry-plugin-export poetry export --without-hashes --all-groups",
        "--only main",
        "--extras",
    ),
    "pdm.lock": _Installer("uvx pdm sync", "uvx pdm export --no-hashes", "--prod", "--group"),
}


def setup_command(repo: Path, folder: Path, uses_torch: bool, pytest: bool) -> str | None:
    """Choose a command, with a step on each line. `pytest` adds what the project's tests need."""
    document = pyproject.read(folder)
    extra = _test_extra(folder, document) if pytest else None
    if lock := _lock_file(repo, folder):
        steps = _from_lock(folder, lock, uses_torch, pytest, extra)
        return "\n".join(["pip install uv", *steps, *["pip install pytest"] * pytest])
    steps, wanted, project = [_cpu_torch()] * uses_torch, [], f"'.[{extra}]'" if extra else "."
    # An extension's setup.py needs torch to run at all, and pip's isolated build would hide it.
    if re.search(IMPORTS_TORCH, read_text(folder / "setup.py"), re.MULTILINE):
        steps.append("pip install setuptools ninja")
        wanted.append(f"--no-build-isolation -e {project}")
    elif _is_package(folder, document):
        wanted.append(f"-e {project}")
    if (folder / "requirements.txt").is_file() and "project" not in document:
        wanted.append("-r requirements.txt")
    if pytest:
        wanted += ["pytest", *([] if extra else _other_test_requirements(folder, document))]
    if any(each.startswith("--group") for each in wanted):
        steps.append("pip install 'pip>=25.1'")
    if wanted:
        # For another version of torch, and for torchvision. pip prefers their "+cpu" builds.
        wanted += [f"--extra-index-url {_CPU_INDEX}"] * uses_torch
        steps.append(f"pip install {' '.join(wanted)}")
    return "\n".join(steps) or None


def installed_torch() -> str | None:
    """The version of torch in this environment, without a suffix such as "+cu130"."""
    try:
        return importlib.metadata.version("torch").partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        return None


def requires(folder: Path, package: str) -> bool:
    """Whether the project lists a package, if only as an extra."""
    strings = [*_all_strings(pyproject.read(folder)), read_text(folder / "requirements.txt")]
    return bool(re.search(rf"^{package}(?![\w.-])", "\n".join(strings), re.MULTILINE))


def read_text(file: Path) -> str:
    """A file's text, which is empty if there is no such file."""
    return decode(file.read_bytes()) if file.is_file() else ""


def _cpu_torch() -> str:
    """Install the release that is here, since the project is known to work with it."""
    version = installed_torch() or ""
    torch = f"torch=={version}" if re.fullmatch(r"[\d.]+", version) else "torch"
    return f"pip install {torch} --index-url {_CPU_INDEX}"


def _lock_file(repo: Path, folder: Path) -> Path | None:
    """The project's lock file. That of a uv workspace is in a folder above its members."""
    above = (each for each in folder.parents if each.is_relative_to(repo))
    workspaces = (
        x for x in above if pyproject.table_at(pyproject.read(x), "tool", "uv", "workspace")
    )
    files = [*(folder / name for name in _LOCKS), *(each / "uv.lock" for each in workspaces)]
    return next(filter(Path.is_file, files), None)


def _from_lock(
    folder: Path, lock: Path, uses_torch: bool, pytest: bool, extra: str | None
) -> list[str]:
    install, export, main_only, extra_option = _LOCKS[lock.name]
    options = f" {extra_option} {extra}" if extra else "" if pytest else f" {main_only}"
    if 'name = "nvidia-' not in read_text(lock) or not uses_torch:
        # The project may list torch only as an extra, or not at all.
        found = "python -c 'import torch' 2> /dev/null"
        return [install + options, *[f"{found} || {_cpu_torch()}"] * uses_torch]
    export = export if pytest else export.removesuffix(" --all-groups")
    # uv lists the project too, by its path from the lock file.
    own = " -e ." * (lock.name != "uv.lock" and _is_package(folder, pyproject.read(folder)))
    # The versions stay those of the lock file, so that a change to it is measured.
    return [
        f'{export}{options} > "$TMPDIR/locked"',
        *([] if lock.parent == folder else [f"cd {os.path.relpath(lock.parent, folder)}"]),
        f"""sed -nE 's/^({_TORCH}[^+ ;]*)[^ ;]*/\\1/p' "$TMPDIR/locked" > "$TMPDIR/torch\"""",
        f"""sed -E '/^({_TORCH}|nvidia-|cuda-|triton==)/d' "$TMPDIR/locked" > "$TMPDIR/rest\"""",
        f'pip install torch -r "$TMPDIR/torch" --index-url {_CPU_INDEX}',
        f'pip install --no-deps -r "$TMPDIR/rest"{own}',
    ]


def _test_extra(folder: Path, document: pyproject.Table) -> str | None:
    """The name of the extra that has the tests' dependencies."""
    extras = pyproject.table_at(document, "project", "optional-dependencies") or {}
    in_script = re.findall(r"""["'](\w+)["']\s*:""", read_text(folder / "setup.py"))
    return next((name for name in _TEST_GROUPS if name in extras or name in in_script), None)


def _other_test_requirements(folder: Path, document: pyproject.Table) -> list[str]:
    """pip's options for the tests' dependencies, if they are in a group or a file."""
    groups = pyproject.table_at(document, "dependency-groups") or {}
    for name in _TEST_GROUPS:
        if name in groups:
            return [f"--group {name}"]
        for file in (f"requirements-{name}", f"{name}-requirements", f"requirements/{name}"):
            if (folder / f"{file}.txt").is_file():
                return [f"-r {file}.txt"]
    return []


def _is_package(folder: Path, document: pyproject.Table) -> bool:
    described = document.keys() & {"project", "build-system"}
    poetry = pyproject.table_at(document, "tool", "poetry")
    return bool(described or poetry or (folder / "setup.py").is_file())


def _all_strings(value: object) -> Iterator[str]:
    """Every key and string in a TOML value. Each packaging tool lists dependencies its own way."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _all_strings(item)
