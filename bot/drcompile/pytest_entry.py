"""An entry of `suite` such as "pytest:tests/perf -m compile"."""

import functools
import itertools
import posixpath
import shlex
from dataclasses import dataclass

from drcompile.globs import from_root, normalize_path

PREFIX = "pytest:"


@dataclass(frozen=True)
class PytestEntry:
    """What pytest is to collect."""

    targets: tuple[str, ...]
    """Folders, files or node IDs, relative to the repository."""
    options: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        """The folder or file of each target. The repository's root is the empty string."""
        return [target.partition("::")[0] for target in self.targets]

    def arguments(self, directory: str = "") -> list[str]:
        """pytest's arguments for the whole entry, if pytest runs in `directory`."""
        return [*(_relative(target, directory) for target in self.targets), *self.options]

    def arguments_for(self, file: str, directory: str = "") -> tuple[str, ...]:
        """pytest's arguments for what the entry selects in one file."""
        whole = any(is_within(file, target) for target in self.targets)
        nodes = [target for target in self.targets if target.startswith(f"{file}::")]
        targets = [file] if whole or not nodes else nodes
        return *(_relative(target, directory) for target in targets), *self.options


def _relative(target: str, directory: str) -> str:
    path, colons, node = target.partition("::")
    return posixpath.relpath(f"/{path}", f"/{directory}") + colons + node


def entry_from_root(directory: str, pattern: str) -> str:
    """Rewrite an entry that is relative to `directory`, so that its targets start at the root."""
    entry = parse_entry(pattern)
    split = (target.partition("::") for target in entry.targets)
    targets = [(from_root(directory, path) or ".") + colons + node for path, colons, node in split]
    return PREFIX + shlex.join([*targets, *entry.options])


def is_pytest(pattern: str) -> bool:
    return pattern.lower().startswith(PREFIX)


def is_within(path: str, folder: str) -> bool:
    """Whether a path is this folder, or below it."""
    return f"{path}/".startswith(posixpath.join(folder, ""))


@functools.cache
def parse_entry(pattern: str) -> PytestEntry:
    """Split an entry as a shell would. Raises ValueError with advice."""
    lexer = shlex.shlex(pattern[len(PREFIX) :], posix=True)
    # A backslash is Windows' path separator, and "#" may be in a node ID.
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise ValueError(f'"{pattern}" has a quotation mark that is not closed. Close it') from None
    targets = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    if not targets:
        raise ValueError(
            f'"{pattern}" names no tests. Start with their folder, as in "pytest:tests -m compile"'
        )
    split = (target.partition("::") for target in targets)
    normalized = tuple(normalize_path(path) + colons + node for path, colons, node in split)
    return PytestEntry(normalized, tuple(words[len(targets) :]))
