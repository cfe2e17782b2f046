"""Matching the paths of a repository against the globs in the settings.

`suite` and `helpers` use shell globs. In `paths`, `*` also crosses folders.
"""

import posixpath
import re
from collections.abc import Callable
from functools import cache

from wcmatch import fnmatch, glob

Matcher = Callable[[str], bool]


@cache
def shell_glob(pattern: str) -> Matcher:
    """Compile a glob in which `*` stays in one folder, and `**` is any number of folders."""
    compiled = glob.compile(_escape_extensions(pattern), flags=glob.GLOBSTAR | glob.DOTGLOB)
    # With the slash, a final `/**` can also stand for nothing.
    return lambda path: compiled.match(f"{path}/")


@cache
def crossing_glob(pattern: str) -> Matcher:
    """Compile a glob in which `*` crosses folders. A folder's name matches all the files in it."""
    # A `[` that is still open at the next `**/` is an ordinary character.
    escaped = re.sub(r"\[(?=!?\]?[^\]]*\*\*/)", r"\\[", _escape_extensions(pattern))
    extended = re.sub(r"(\*\*/)+", "?(*/)", escaped)
    return fnmatch.compile(f"{extended}?(/*)", flags=fnmatch.EXTMATCH | fnmatch.DOTMATCH).match


def normalize_path(pattern: str) -> str:
    """Use forward slashes, and drop `./` and extra slashes."""
    return "/".join(part for part in re.split(r"[/\\]", pattern) if part not in ("", "."))


def from_root(directory: str, path: str) -> str:
    """Turn a path or glob that is relative to `directory` into one from the repository's root."""
    return normalize_path(posixpath.normpath(posixpath.join(directory, normalize_path(path))))


def _escape_extensions(pattern: str) -> str:
    """Turn off what wcmatch adds to Python's glob syntax: `[^a]`, `[[:alpha:]]` and `@(a|b)`."""
    return re.sub(r"[\^:()|]", r"\\\g<0>", pattern)
