"""Reducing a probe's trace, which can take megabytes, to what it shows about the change."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from drcompile.measure.environment.side import Side
from drcompile.reach.decide import Changes, Usage, any_within, functions_run, why_reached
from drcompile.reach.introspection import Introspection, introspection_in
from drcompile.reach.source_diff import Span
from drcompile.worker.protocol import CodeByFile, ProbeOptions, Trace


@dataclass(frozen=True)
class Finding:
    """What one benchmark met on one side."""

    reason: str | None
    """A change that it met."""
    functions: set[tuple[str, str]] | None
    """The changed functions that a count would run, by path and name. None if there may be more."""
    digest: int
    """A hash of the project's functions that ran, and of the modules in their order of import."""


class TraceReader:
    """Reads the traces of one side. `emulated` means that the counter has its own processor."""

    def __init__(self, side: Side, changes: Changes, *, emulated: bool) -> None:
        self._side, self._changes, self._emulated = side, changes, emulated
        self._prefix = f"{side.folder}/"
        self._introspection = functools.cache(self._read_introspection)

    @property
    def options(self) -> ProbeOptions:
        """What this side's probes must look out for."""
        folder, changes = self._side.folder, self._changes
        paths = [str(folder / path) for path in changes.paths]
        one_sided = [str(folder / path) for path in changes.one_sided & changes.data]
        names = sorted(changes.names)
        return ProbeOptions(folder=str(folder), paths=paths, names=names, one_sided=one_sided)

    def read(self, trace: Trace, modules: Mapping[str, str]) -> Finding:
        usage = Usage(
            self._side.name,
            ran=self._lines(trace["ran"]),
            inspected=self._lines(trace["inspected"]),
            signatures=self._lines(trace["signatures"]),
            imported_in_call=self._relative(trace["imported_in_call"]),
            read=self._relative(trace["read"]),
            tested=self._relative(trace["tested"]),
            listed=self._relative(trace["listed"]),
            uses=[(name, file and file.removeprefix(self._prefix)) for name, file in trace["uses"]],
            lists_names=trace["lists_names"],
            unseen=trace["unseen"],
        )
        # No count includes what only a later call runs.
        later = self._lines(trace["only_later"])
        counted = replace(
            usage, ran=_without(usage.ran, later), inspected=_without(usage.inspected, later)
        )
        return Finding(
            why_reached(self._changes, usage, functools.partial(self._introspects, usage)),
            None if usage.unseen else functions_run(self._changes, counted),
            self._digest(trace, modules),
        )

    def _relative(self, files: Iterable[str]) -> list[str]:
        return [file.removeprefix(self._prefix) for file in files]

    def _lines(self, code: CodeByFile) -> dict[str, list[int]]:
        lines = ([line for line, _ in functions] for functions in code.values())
        return dict(zip(self._relative(code), lines, strict=True))

    def _digest(self, trace: Trace, modules: Mapping[str, str]) -> int:
        generated = f"{self._prefix}run/"
        functions = frozenset(
            (file.removeprefix(self._prefix), name)
            for file, code in trace["ran"].items()
            if not file.startswith(generated)
            for _, name in code
        )
        imported = (name for name, file in modules.items() if not file.startswith(generated))
        return hash((functions, *imported, *trace["standard_modules"]))

    def _introspects(self, usage: Usage, kind: Introspection) -> bool:
        if kind == "processor" and not self._emulated:
            return False
        return any(
            any_within(lines, self._introspection(path)[kind])
            for path, lines in usage.ran.items()
            if self._is_searched(path)
        )

    def _is_searched(self, path: str) -> bool:
        """Whether a file is the project's own. In torch itself, only changed files are searched.

        All of torch would always match. What it does to its own modules shows in the digest.
        """
        source = self._side.source_of(self._prefix + path)
        if source.startswith("torch/"):
            return path in self._changes.sources
        return self._side.owns(self._prefix + path)

    def _read_introspection(self, path: str) -> dict[Introspection, set[Span]]:
        file = Path(self._prefix + path)
        return introspection_in(file.read_bytes() if file.is_file() else b"")


def _without(
    lines: Mapping[str, Iterable[int]], others: Mapping[str, Iterable[int]]
) -> dict[str, list[int]]:
    return {file: list({*each} - {*others.get(file, ())}) for file, each in lines.items()}
