"""Listing and counting the benchmarks of one tree, with nothing to compare it to."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from drcompile.config import Settings
from drcompile.errors import UserError, naming_environment
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.environment.bytecode import byte_compile, python_files
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import Workspace, workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.sampling.tasks import SampleTask
from drcompile.measure.suite.checks import check_names, check_settings, check_suite_patterns
from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite, collect
from drcompile.measure.suite.install import find_suite
from drcompile.models.measurements import SideSamples
from drcompile.name_patterns import matching, unmatched_everywhere
from drcompile.worker.collect.decorator import GUARDS

Result = TypeVar("Result")


@dataclass(frozen=True)
class Tree:
    """One prepared checkout and its benchmarks."""

    repo: Path
    side: Side
    benchmarks: list[BenchmarkInfo]
    """The benchmarks that were asked for."""
    names: set[str]
    """The names of all benchmarks in the suite."""
    settings: Settings
    unmatched: list[str]
    """What `check_names` leaves to check."""


def for_each_tree(
    repo: Path,
    commit: str | None,
    settings: Settings,
    patterns: Sequence[str],
    progress: Progress,
    action: Callable[[Tree], Result],
    python: str | None = None,
) -> list[Result]:
    """Open the tree of each environment that the patterns may match in, and act on it."""

    def in_tree(each: Settings) -> tuple[Result, Sequence[str]]:
        with open_tree(repo, commit, each, patterns, progress, python) as tree:
            return action(tree), tree.unmatched

    return for_each_environment(settings, patterns, progress.stage, in_tree)


def for_each_environment(
    settings: Settings,
    patterns: Sequence[str],
    notify: Callable[[str], None],
    action: Callable[[Settings], tuple[Result, Sequence[str]]],
) -> list[Result]:
    """Act in each environment that the patterns may match in, leaving out a broken unstable one.

    `action` also returns its errors about patterns that matched nothing there.
    """
    results, unmatched = [], []
    for each in settings.each():
        own: list[str] = []
        unmatched.append(own)
        if not each.may_match(patterns):
            continue
        try:
            with naming_environment(each.environment):
                result, errors = action(each)
            results.append(result)
            own += errors
        except UserError as error:
            named = each.environment in map(settings.environment_of, patterns)
            if named or not settings.is_quarantined(each.environment):
                raise
            notify(f"{error} It is marked unstable, so it is left out.")
    if problem := unmatched_everywhere(unmatched):
        raise UserError(problem)
    if not results:
        raise UserError("No environment works. Fix the errors above.")
    return results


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
        side, collected = collect_head(space, settings, progress, python)
        for file, error in collected.broken.items():
            raise UserError(side.failure or f"{file} does not import. Fix it:\n{error}")
        names = sorted(collected.benchmarks)
        unmatched = check_settings(settings, collected, side.files)
        unmatched += check_names(settings, names, patterns)
        selected = [
            collected.benchmarks[name]
            for name in matching(names, patterns or ["*"], settings.environments)
        ]
        yield Tree(repo, side, selected, set(names), settings, unmatched)


def collect_head(
    space: Workspace, settings: Settings, progress: Progress, python: str | None = None
) -> tuple[Side, CollectedSuite]:
    """Prepare the one side of a workspace, and find its benchmarks."""
    check_suite_patterns(settings, space.files["head"])
    suite = find_suite(space.commits["head"], space.files["head"], settings)
    (side,) = prepare_sides(space, settings, {"head": python}, progress)
    progress.stage("Finding benchmarks")
    byte_compile({side: python_files(side)})
    (collected,) = collect([(side, suite)], settings.timeout)
    return side, collected


def count_tree(
    tree: Tree, samples: int, progress: Progress
) -> tuple[dict[str, SideSamples], list[str]]:
    """Count the benchmarks that are not skipped. Also return the hooks that torch lacks."""
    imports = ImportCheck(tree.repo, [tree.side], (), ())
    sampler = Sampler(choose_counter().counter, tree.settings.timeout, imports, progress)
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
