"""Which files make up the suite. The gate and the measuring code both use this definition."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from drcompile.config import BUILTIN, Settings, is_builtin
from drcompile.globs import Matcher, normalize_path, shell_glob
from drcompile.pytest_entry import is_pytest, is_within, parse_entry

BUILTIN_FOLDERS = {BUILTIN: ".", f"{BUILTIN}:extra": "extra"}
"""The built-in suites, and the folder of each within the shipped benchmarks."""

_BENCHMARK_WORDS = {"bench", "benches", "benchmark", "benchmarks", "benchmarking", "perf"}
_FOLDER_WORDS = _BENCHMARK_WORDS | {"test", "tests"}
_TEST_FILE = re.compile(r"(test|bench|benchmark)_.*\.py|.*_test\.py")
_CONFTEST = "conftest.py"
_PYTEST_FILES = {_CONFTEST, "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}


def benchmark_files(settings: Settings, paths: Iterable[str]) -> list[str]:
    """Return the paths that the `suite` setting names."""
    patterns = own_patterns(settings.suite)
    return [
        path
        for path in paths
        if any(matches_suite_pattern(pattern, path, settings.directory) for pattern in patterns)
    ]


def suite_files(settings: Settings, paths: Collection[str]) -> set[str]:
    """Return the benchmark files and their helpers. `paths` is every file in the repository."""
    named = benchmark_files(settings, paths)
    folders = {PurePosixPath(path).parent for path in named}
    named += _pytest_settings(settings, paths)
    if settings.helpers is not None:
        return {*named, *(path for path in paths if is_listed(settings.helpers, path))}
    matchers = [_default_helpers(folder, paths, settings.directory) for folder in folders]
    return {*named, *(path for path in paths if any(matcher(path) for matcher in matchers))}


def own_patterns(patterns: Iterable[str]) -> list[str]:
    """Return the entries of `suite` that name the project's files, and no built-in suite."""
    return [pattern for pattern in patterns if not is_builtin(pattern)]


def builtin_suites(patterns: Iterable[str]) -> tuple[str, ...]:
    """Return the built-in suites that these entries of `suite` name, each once."""
    named = {pattern.lower() for pattern in patterns}
    return tuple(name for name in BUILTIN_FOLDERS if name in named)


def builtin_label(file: str) -> str:
    """Name a built-in benchmark file in a way that does not depend on where it is installed."""
    path = PurePosixPath(file)
    folder = path.parent.name if path.parent.name in BUILTIN_FOLDERS.values() else ""
    return posixpath.join(BUILTIN, folder, path.name)


def matches_suite_pattern(pattern: str, path: str, directory: str = "") -> bool:
    """Whether an entry of `suite` names this file. A folder names the Python files in it."""
    if not path.endswith(".py") or path.endswith("__init__.py"):
        return False
    if is_pytest(pattern):
        return any(
            _may_have_tests(target, path, directory) for target in parse_entry(pattern).paths
        )
    glob = normalize_path(pattern)
    return glob == posixpath.dirname(path) or shell_glob(glob)(path)


def is_listed(helpers: Iterable[str], path: str) -> bool:
    """Whether `helpers` names this file, or a folder above it."""
    return any(
        f"{path}/".startswith(f"{glob}/") or shell_glob(posixpath.join(glob, "**"))(path)
        for glob in map(normalize_path, helpers)
    )


def _may_have_tests(target: str, path: str, directory: str) -> bool:
    """Whether a file may have tests under one of pytest's targets. pytest's settings decide."""
    name = posixpath.basename(path)
    if path == target or not is_within(path, target) or name == _CONFTEST:
        return path == target
    in_test_folder = target != directory and _words(posixpath.basename(target)) & _FOLDER_WORDS
    return bool(in_test_folder or _TEST_FILE.fullmatch(name))


def _pytest_settings(settings: Settings, paths: Collection[str]) -> set[str]:
    """The files whose only job is to configure the suite's tests, in their folders or above."""
    entries = [parse_entry(pattern) for pattern in settings.suite if is_pytest(pattern)]
    targets = [target for entry in entries for target in entry.paths]
    return {
        path
        for path in (paths if targets else ())
        if posixpath.basename(path) in _PYTEST_FILES
        and any(is_within(x, posixpath.dirname(path)) or is_within(path, x) for x in targets)
    }


def _default_helpers(folder: PurePosixPath, paths: Collection[str], directory: str) -> Matcher:
    """Match the helpers of the benchmark files in `folder`, for when `helpers` is unset."""
    # From the project's top-level folder down to this one.
    start = PurePosixPath(directory)
    ancestry = [x for x in (*reversed(folder.parents), folder) if not start.is_relative_to(x)]
    if ancestry and _words(ancestry[0].name) & _FOLDER_WORDS:
        return _under(ancestry[0])
    if _in_library(ancestry, paths):
        if not _words(folder.name) & _FOLDER_WORDS:
            return lambda _: False
        # Python in a subfolder is another package, which may well be the code under test.
        inside = _under(folder)
        return lambda path: inside(path) and (_beside(path, folder) or not path.endswith(".py"))
    if named := [parent for parent in ancestry if _words(parent.name) & _BENCHMARK_WORDS]:
        return _under(named[-1])
    if ancestry and _words(folder.name) & _FOLDER_WORDS:
        return _under(folder)
    return lambda path: (
        _beside(path, folder) and bool(_words(PurePosixPath(path).stem) & _BENCHMARK_WORDS)
    )


def _in_library(ancestry: Sequence[PurePosixPath], paths: Collection[str]) -> bool:
    """Whether the outermost package among these folders is library code, not a test package."""
    for folder in ancestry:
        # A folder in `src` is a package even without an __init__.py.
        if f"{folder}/__init__.py" in paths or folder.parent.name == "src":
            return not _words(folder.name) & _FOLDER_WORDS or folder.parent.name == "src"
    return False


def _under(folder: PurePosixPath) -> Matcher:
    prefix = f"{folder}/"
    return lambda path: path.startswith(prefix)


def _beside(path: str, folder: PurePosixPath) -> bool:
    return (posixpath.dirname(path) or ".") == str(folder)


def _words(name: str) -> set[str]:
    return {word.removeprefix("micro") for word in re.split(r"[^a-z]+", name.lower())}
