"""Whether a benchmark met a change. docs/internals/reach.md gives the rules and their reasons."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from drcompile.reach.introspection import Introspection
from drcompile.reach.source_diff import FunctionChange, SourceChange, Span

# The sides did different work if their numbers of Python calls differ by more than this share.
# The addresses of objects alone move a compile's by less.
CALLS_TOLERANCE = 0.001


@dataclass(frozen=True)
class Changes:
    """All that differs between the two built sides. Paths are relative to a side's folder."""

    sources: Mapping[str, SourceChange] = field(default_factory=dict)
    """The Python files."""
    data: frozenset[str] = frozenset()
    """All other files."""
    one_sided: frozenset[str] = frozenset()
    """The files and folders that only one side has, or whose mode differs."""
    reaches_all: str | None = None
    """A change whose effect no probe can follow."""

    @property
    def names(self) -> set[str]:
        return {name for source in self.sources.values() for name in source.names}

    @property
    def paths(self) -> set[str]:
        """The changed paths, and the folders above them."""
        changed = {*self.sources, *self.data, *self.one_sided}
        return changed | {str(parent) for path in changed for parent in PurePosixPath(path).parents}


@dataclass(frozen=True)
class Usage:
    """What one benchmark used on one side. The fields are those of the worker's `Trace`."""

    side: str
    ran: Mapping[str, Collection[int]]
    inspected: Mapping[str, Collection[int]]
    signatures: Mapping[str, Collection[int]]
    imported_in_call: Collection[str]
    read: Collection[str]
    tested: Collection[str]
    listed: Collection[str]
    uses: Collection[tuple[str, str | None]]
    lists_names: str | None
    unseen: str | None


Introspects = Callable[[Introspection], bool]
"""Whether the project's code that ran does this."""


def why_reached(changes: Changes, usage: Usage, introspects: Introspects) -> str | None:
    """Name a change that the benchmark met on this side, or return None if it met none."""
    return changes.reaches_all or next(_reasons(changes, usage, introspects), None)


def why_calls_differ(base: int, head: int) -> str | None:
    """Compare the sides' numbers of Python calls. This catches what no rule foresaw."""
    differ = abs(head - base) > CALLS_TOLERANCE * base
    return f"the sides made {base:,} and {head:,} calls" if differ else None


def functions_run(changes: Changes, usage: Usage) -> set[tuple[str, str]]:
    """The file and name of each changed function that ran, was traced, or was compiled."""
    return {
        (path, function.name)
        for path, source in changes.sources.items()
        for function in source.functions
        if _is_in(function, path, usage.side, usage.ran, usage.inspected)
    }


def any_within(lines: Iterable[int], spans: Collection[Span]) -> bool:
    return any(first <= line <= last for line in lines for first, last in spans)


def _reasons(changes: Changes, usage: Usage, introspects: Introspects) -> Iterator[str]:
    for path, source in changes.sources.items():
        if path in usage.ran:
            yield from _in_loaded_module(path, source, usage, introspects)
    changed = {*changes.sources, *changes.data, *changes.one_sided}
    yield from (f"it read {path}" for path in usage.read if path in changed)
    visible = changes.data | changes.one_sided
    yield from (f"it tested for {path}" for path in usage.tested if path in visible)
    if folders := {*usage.listed, *usage.read}:  # Opening a folder is the first step of listing it.
        yield from (f"it listed {path}" for path in visible if posixpath.dirname(path) in folders)
    changes_code = any(source.changes_code for source in changes.sources.values())
    docstrings = any(source.docstrings for source in changes.sources.values())
    if usage.unseen and (changes_code or docstrings or changes.one_sided):
        yield usage.unseen
    if changes_code and introspects("hashes"):
        yield "it uses hashes or the order of a set, so another hash seed may take another path"
    if changes_code and introspects("processor"):
        yield "it asks what the processor supports, and the counter's answer may differ"


def _in_loaded_module(
    path: str, source: SourceChange, usage: Usage, introspects: Introspects
) -> Iterator[str]:
    if source.top_level:
        yield f"it imported {path}, whose top-level code changed"
    if path in usage.imported_in_call and (source.changes_code or source.docstrings):
        yield f"it measures the import of {path}"
    for function in source.functions:
        signatures = usage.signatures if function.signature_changed else {}
        if _is_in(function, path, usage.side, usage.ran, usage.inspected, signatures):
            yield f"it used {function.name} in {path}"
    for name, file in usage.uses:
        if name in source.names and file in (None, path):
            yield f"it uses the name {name}, which {path} adds or removes"
    if source.names and introspects("names"):
        yield f"it lists or computes names, and {path} adds or removes {min(source.names)}"
    if source.names and usage.lists_names:
        yield f"{usage.lists_names} lists names, and {path} adds or removes {min(source.names)}"
    if any(f.signature_changed for f in source.functions) and introspects("annotations"):
        yield f"it reads annotations, and a signature in {path} changed"
    if source.docstrings and introspects("docstrings"):
        yield f"it reads docstrings, and one in {path} changed"


def _is_in(
    function: FunctionChange, path: str, side: str, *records: Mapping[str, Collection[int]]
) -> bool:
    return any(any_within(record.get(path, ()), function.spans[side]) for record in records)
