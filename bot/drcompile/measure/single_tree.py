"""Listing and counting the benchmarks of one tree."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings, check_patterns, matching
from drcompile.errors import UserError
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.environment.bytecode import byte_compile, files_of
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.sampler import Sampler, SampleTask
from drcompile.measure.suite.changes import check_against, check_suite_patterns
from drcompile.measure.suite.collect import BenchmarkInfo, collect
from drcompile.measure.suite.install import find_suite
from drcompile.models.measurements import SideSamples
from drcompile.worker.collect.decorator import GUARDS


@dataclass(frozen=True)
class Tree:
    repo: Path
    side: Side
    entries: list[BenchmarkInfo]
    """Those that were asked for."""
    names: set[str]
    """Those of the whole suite."""


@contextlib.contextmanager
def open_tree(
    repo: Path,
    commit: str | None,
    settings: Settings,
    patterns: Sequence[str],
    progress: Progress,
    python: str | None = None,
) -> Iterator[Tree]:
    """A private copy of `commit`, or of the working tree, and the benchmarks asked for."""
    with workspace(repo, None, commit) as space:
        check_suite_patterns(settings, space.files["head"])
        suite = find_suite(space.commits["head"], space.files["head"], settings)
        (side,) = prepare_sides(space, settings, {"head": python}, progress)
        progress.stage("Finding benchmarks")
        byte_compile({side: files_of(side)})
        (catalogue,) = collect([(side, suite)], settings.timeout)
        for file, error in catalogue.broken.items():
            raise UserError(side.failure or f"{file} does not import. Fix it:\n{error}")
        check_against(settings, catalogue, side.files)
        if not catalogue.entries:
            raise UserError("The files in `suite` declare no benchmark. Add one with @benchmark.")
        check_patterns(patterns, catalogue.entries, "-k")
        names = matching(sorted(catalogue.entries), patterns or ["*"])
        yield Tree(repo, side, [catalogue.entries[name] for name in names], {*catalogue.entries})


def count_tree(
    tree: Tree, settings: Settings, samples: int, progress: Progress
) -> tuple[dict[str, SideSamples], list[str]]:
    """The counts by name, for those that are not skipped, and the hooks that torch lacks."""
    provenance = ImportCheck(tree.repo, [tree.side], (), ())
    sampler = Sampler(choose_counter().counter, settings.timeout, provenance, progress)
    entries = [entry for entry in tree.entries if not entry.skipped]
    guards = [entry for entry in entries if entry.metric == GUARDS]
    with sampler.round(0) as current:
        counted = current.run(
            "Counting", [SampleTask(entry, tree.side, samples) for entry in entries]
        )
        timed = current.run(
            "Timing guards", [SampleTask(e, tree.side, counted=False) for e in guards]
        )
    results = {entry.name: series for entry, series in zip(entries, counted, strict=True)}
    for entry, series in zip(guards, timed, strict=True):
        latency = {"guard_latency_us": series.guard_latency_us}
        results[entry.name] = results[entry.name].model_copy(update=latency)
    return results, sorted(hook.replace(":", ".") for hook in sampler.missing_hooks["head"])
