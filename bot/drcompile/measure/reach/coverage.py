"""Finding the changed functions that no benchmark runs."""

import re
from collections.abc import Collection, Iterable, Sequence

from drcompile.measure.environment.side import Side
from drcompile.measure.reach.prober import Probed
from drcompile.models.measurements import BenchmarkSamples, ChangedFunction
from drcompile.reach.decide import Changes
from drcompile.text import storable

# Nobody expects a benchmark to run these.
_NOT_LIBRARY_CODE = re.compile(
    r"^(docs?|examples?)/|(^|/)(tests?/|(test_[^/]*|[^/]*_test|conftest)\.py$)|^setup\.py$"
)


class Coverage:
    """Collects the changed functions, and which of them the probes saw."""

    def __init__(self, head: Side, files: Collection[str]) -> None:
        """`files` are the changed files of the repository, apart from those of the suite."""
        self._head = head
        self._files = {file for file in files if not _NOT_LIBRARY_CODE.search(file)}
        self._lines: dict[tuple[str, str], int] = {}
        self._ran: set[tuple[str, str]] = set()
        self._fully_seen: set[str] = set()

    def add(self, changes: Changes, probed: Iterable[Probed]) -> None:
        for path, source in changes.sources.items():
            if (file := self._source_of(path)) in self._files:
                for function in source.functions:
                    for first_line, _ in function.spans["head"][:1]:
                        self._lines[file, function.name] = first_line
        for each in probed:
            seen = [finding.functions for finding in each.findings if finding.functions is not None]
            self._ran.update((self._source_of(path), name) for ran in seen for path, name in ran)
            if len(seen) == len(each.findings) > 1:
                self._fully_seen.add(each.run.name)

    def not_run(self, runs: Sequence[BenchmarkSamples]) -> list[ChangedFunction] | None:
        """List them. None if a benchmark works, and the probe did not see all that it runs."""
        working = (run for run in runs if run.head.samples or run.head.probes)
        unseen = any(run.name not in self._fully_seen and not run.base.errors for run in working)
        functions = [
            ChangedFunction(file=storable(file), function=name, line=line)
            for (file, name), line in self._lines.items()
            if (file, name) not in self._ran
        ]
        return None if functions and unseen else functions

    def _source_of(self, path: str) -> str:
        return self._head.source_of(str(self._head.folder / path))
