"""Listing and counting the benchmarks of one tree, with nothing to compare it to."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.environment.bytecode import byte_compile, python_files
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.sampling.workers import SampleTask
from drcompile.measure.suite.checks import check_settings, check_suite_patterns, select_names
from drcompile.measure.suite.collect import BenchmarkInfo, collect
from drcompile.measure.suite.install import find_suite
from drcompile.models.measurements import SideSamples
from drcompile.worker.collect.decorator import GUARDS


@dataclass(frozen=True)
class Tree:
    """One prepared checkout and its benchmarks."""

    repo: Path
    side: Side
    benchmarks: list[BenchmarkInfo]
    """The benchmarks that were asked for."""
    names: set[str]
    """The names of all benchmarks in the suite."""


@contextlib.contextmanager
def open_tree(
    repo: Path,
    commit: str | None,
    settings: Settings,
    patterns: Sequence[str],
    progress: Progress,
    python: str | None = None,
) -> Iterator[Tree]:
    """Prepare a private copy of `commit`, or of the working tree, and find its benchmarks."""
    with workspace(repo, None, commit) as space:
        check_suite_patterns(settings, space.files["head"])
        suite = find_suite(space.commits["head"], space.files["head"], settings)
        (side,) = prepare_sides(space, settings, {"head": python}, progress)
        progress.stage("Finding benchmarks")
        byte_compile({side: python_files(side)})
        (collected,) = collect([(side, suite)], settings.timeout)
        for file, error in collected.broken.items():
            raise UserError(side.failure or f"{file} does not import. Fix it:\n{error}")
        check_settings(settings, collected, side.files)
        names = select_names(sorted(collected.benchmarks), patterns)
        yield Tree(
            repo, side, [collected.benchmarks[name] for name in names], {*collected.benchmarks}
        )


def count_tree(
    tree: Tree, settings: Settings, samples: int, progress: Progress
) -> tuple[dict[str, SideSamples], list[str]]:
    """Count the benchmarks that are not skipped. Also return the hooks that torch lacks."""
    imports = ImportCheck(tree.repo, [tree.side], (), ())
    sampler = Sampler(choose_counter().counter, settings.timeout, imports, progress)
    benchmarks = [info for info in tree.benchmarks if not info.skipped]
    guards = [info for info in benchmarks if info.metric == GUARDS]
    count_tasks = [SampleTask(info, tree.side, samples) for info in benchmarks]
    timing_tasks = [SampleTask(info, tree.side, kind="uncounted") for info in guards]
    with sampler.round(0) as current:
        counts = current.run("Counting", count_tasks)
        timings = current.run("Timing guards", timing_tasks)
    results = {info.name: result for info, result in zip(benchmarks, counts, strict=True)}
    for info, timing in zip(guards, timings, strict=True):
        results[info.name] = results[info.name].joined(SideSamples(costs=timing.costs))
    return results, sorted(hook.replace(":", ".") for hook in sampler.missing_hooks["head"])
