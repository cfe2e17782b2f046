"""Choosing the `setup` command that `drcompile init` writes."""

import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

from drcompile import pyproject
from drcompile.text import decode

IMPORTS_TORCH = r"^\s*(import|from) torch\b"
NIGHTLY = "pip install --pre torch --index-url https://download.pytorch.org/whl/nightly/cpu"

# PyPI's torch brings gigabytes of CUDA.
_CPU_INDEX = "--index-url https://download.pytorch.org/whl/cpu"
# For each lock file: how to install it, how to list it, and the option that leaves the tests' tools
# out of both. uvx gives an installer its own environment, so that its dependencies cannot clash.
_LOCKS = {
    "uv.lock": ("uv sync --inexact", "uv export --frozen --no-hashes", " --no-dev"),
    "poetry.lock": (
        "uvx poetry install",
        "uvx --with poetry-plugin-export poetry export --without-hashes --all-groups",
        " --only main",
    ),
    "pdm.lock": ("uvx pdm sync", "uvx pdm export --no-hashes", " --prod"),
}
_TORCH_LINES = "torch(vision|audio)?=="
_TEST_GROUPS = ("test", "tests", "testing", "dev")


def setup_command(folder: Path, uses_torch: bool, pytest: bool) -> str | None:
    """Choose a command, with a step on each line. `pytest` adds what the project's tests need."""
    for lock in _LOCKS:
        if (folder / lock).is_file():
            steps = _from_lock(folder, lock, uses_torch, pytest)
            return "\n".join(["pip install uv", *steps, *["pip install pytest"] * pytest])
    document = pyproject.read(folder)
    steps, wanted, project = [_cpu_torch(folder)] * uses_torch, [], "."
    if pytest:
        extras = pyproject.table_at(document, "project", "optional-dependencies") or {}
        project = next((f"'.[{name}]'" for name in _TEST_GROUPS if name in extras), project)
        wanted = ["pytest", *(_other_test_requirements(folder, document) if project == "." else ())]
    # An extension's setup.py needs torch to run at all, and pip's isolated build would hide it.
    if re.search(IMPORTS_TORCH, read_text(folder / "setup.py"), re.MULTILINE):
        steps.append("pip install setuptools ninja")
        wanted.insert(0, f"--no-build-isolation -e {project}")
    elif _is_package(folder, document):
        wanted.insert(0, f"-e {project}")
    elif (folder / "requirements.txt").is_file():
        wanted.insert(0, "-r requirements.txt")
    if any(each.startswith("--group") for each in wanted):
        steps.append("pip install 'pip>=25.1'")
    return "\n".join(steps + [f"pip install {' '.join(wanted)}"] * bool(wanted)) or None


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


def _cpu_torch(folder: Path) -> str:
    """Install the release that is here, since the project is known to work with it."""
    version = installed_torch() or ""
    torch = f"torch=={version}" if re.fullmatch(r"[\d.]+", version) else "torch"
    # Their builds on PyPI do not load beside a CPU build of torch.
    others = [name for name in ("torchvision", "torchaudio") if requires(folder, name)]
    return f"pip install {' '.join([torch, *others])} {_CPU_INDEX}"


def _from_lock(folder: Path, lock: str, uses_torch: bool, pytest: bool) -> list[str]:
    install, export, main_only = _LOCKS[lock]
    if not pytest:
        install, export = install + main_only, export.removesuffix(" --all-groups") + main_only
    if 'name = "nvidia-' not in read_text(folder / lock) or not uses_torch:
        # The project may list torch only as an extra, or not at all.
        found = "python -c 'import torch' 2> /dev/null"
        return [install, *[f"{found} || {_cpu_torch(folder)}"] * uses_torch]
    own = "" if lock == "uv.lock" or not _is_package(folder, pyproject.read(folder)) else " -e ."
    # The versions stay those of the lock file, so that a change to it is measured.
    return [
        f'locked="$({export})"',
        f'grep -E \'^{_TORCH_LINES}\' <<< "$locked" > "$TMPDIR/torch.txt" || true',
        f'pip install torch -r "$TMPDIR/torch.txt" {_CPU_INDEX}',
        f"grep -vE '^({_TORCH_LINES}|nvidia-|cuda-|triton==)' <<< \"$locked\" |",
        f"  pip install --no-deps -r /dev/stdin{own}",
    ]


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
