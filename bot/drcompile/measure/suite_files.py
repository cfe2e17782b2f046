"""Which files make up the suite, and putting the same ones on both sides."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path, PurePosixPath

from drcompile.config import BUILTIN
from drcompile.measure.git import git
from drcompile.shipped import shipped

_BENCHMARK_WORDS = {"bench", "benches", "benchmark", "benchmarks", "benchmarking", "perf"}
_TEST_WORDS = {"test", "tests"}


@dataclass(frozen=True)
class Suite:
    commit: str
    builtin: bool
    files: tuple[str, ...]
    """Those that `suite` names."""
    pinned: dict[str, str]
    """Those and their helpers, as `git.list_files` gives them."""

    def paths(self) -> list[str]:
        """Relative to the checkout, but for the built-in files."""
        built_in = sorted(shipped("benchmarks").glob("*.py")) if self.builtin else []
        return [*map(str, built_in), *self.files]


def find_suite(commit: str, files: Mapping[str, str], patterns: Collection[str]) -> Suite:
    globs = own_patterns(patterns)
    named = [path for path in files if any(names(glob, path) for glob in globs)]
    is_helper = _helper_test(named)
    pinned = {path: files[path] for path in (*named, *filter(is_helper, files))}
    return Suite(commit, len(globs) < len(patterns), tuple(named), pinned)


def own_patterns(patterns: Iterable[str]) -> list[str]:
    return [pattern for pattern in patterns if pattern.lower() != BUILTIN]


def names(pattern: str, path: str) -> bool:
    """As in a shell: `*` stays in one folder and `**` does not. A folder names its files."""
    if not path.endswith(".py") or path.endswith("__init__.py"):
        return False
    glob, parts = PurePosixPath(pattern.replace("\\", "/")).parts, PurePosixPath(path).parts
    return _match(glob, parts) or glob == parts[:-1]


def _match(glob: tuple[str, ...], parts: tuple[str, ...]) -> bool:
    if not glob:
        return not parts
    if glob[0] == "**":
        return any(_match(glob[1:], parts[skip:]) for skip in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], glob[0]) and _match(glob[1:], parts[1:])


def _words(name: str) -> set[str]:
    return set(re.split(r"[^a-z]+", name.lower()))


def _helper_test(named: Collection[str]) -> Callable[[str], bool]:
    """Helpers go by name, since pinning the code under test would hide every change to it."""
    whole, shared = set(), set()
    for folder in {PurePosixPath(path).parent for path in named}:
        homes = [f for f in (folder, *folder.parents) if _words(f.name) & _BENCHMARK_WORDS]
        if homes or _words(folder.name) & _TEST_WORDS:
            whole.add(f"{homes[0] if homes else folder}/")
        else:
            shared.add(folder)
    prefixes = tuple(whole)

    def is_helper(path: str) -> bool:
        if path.startswith(prefixes):
            return True
        file = PurePosixPath(path) if shared else None
        return bool(file and file.parent in shared and _words(file.stem) & _BENCHMARK_WORDS)

    return is_helper


def put_suite(tree: Path, suite: Suite, others: Iterable[Suite]) -> None:
    """Make `tree` hold this suite's files, and none that only the others have."""
    wanted = [path for path, entry in suite.pinned.items() if " blob " in entry]
    stale = {path for other in others for path in other.pinned} - suite.pinned.keys()
    for path in (*wanted, *stale):
        file = tree / path
        # A pull request can make any folder a link to somewhere else.
        if not file.parent.resolve().is_relative_to(tree):
            continue
        if path in stale and file.is_file():
            file.unlink()
        # Byte code is checked by size and second, so it could outlive its source.
        for compiled in file.parent.glob(f"__pycache__/{escape(file.stem)}.*.pyc"):
            compiled.unlink()
    if wanted:
        options = ("--pathspec-from-file=-", "--pathspec-file-nul")
        data = "\0".join(wanted).encode(errors="surrogateescape")
        git(tree, "--literal-pathspecs", "checkout", "-q", suite.commit, *options, data=data)
