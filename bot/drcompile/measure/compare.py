"""Measuring head against a merge base. The bot, the command line and the history all use this."""

import contextlib
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from drcompile.config import Rules, Settings
from drcompile.errors import UserError
from drcompile.git.run import changed_lines
from drcompile.measure import caveats, machine
from drcompile.measure.build.inputs import unbuilt_notes
from drcompile.measure.counter.choose import NO_COUNTER, choose_counter
from drcompile.measure.environment.bytecode import byte_compile, python_files
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import Workspace, workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.reach.coverage import Coverage
from drcompile.measure.reach.mentions import environments_to_run
from drcompile.measure.reach.prober import ProbePlan
from drcompile.measure.reach.side_diff import why_all_reached
from drcompile.measure.sampling.profile_merge import within_budget
from drcompile.measure.sampling.rounds import clean_checkouts
from drcompile.measure.sampling.run_suite import SuiteRunner
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.sandbox.private_folders import Sandboxes
from drcompile.measure.suite.changes import WORKING_TREE as WORKING_TREE
from drcompile.measure.suite.changes import find_suites
from drcompile.measure.suite.checks import check_not_empty, check_settings, check_unique_names
from drcompile.measure.suite.collect import collect
from drcompile.measure.suite.install import SuiteInstaller
from drcompile.measure.suite.pytest_inputs import pin_pytest_settings, with_fixture_files
from drcompile.measure.suite.selection import (
    SelectedBenchmark,
    match_benchmarks,
    select_by_name,
    shard_of,
)
from drcompile.models.measurements import Environment, Measurements
from drcompile.text import storable
from drcompile.watched_paths import watches
from drcompile.worker.collect.names import spellings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What to compare, and under which settings."""

    repo: Path
    base: str
    """The merge base itself."""
    head: str | None
    """None is the working tree."""
    settings: Settings
    target: str | None = None
    """The base branch's tip. Its benchmarks are used if the merge base has none."""
    patterns: tuple[str, ...] = ()
    settings_from: str | None = None
    """The commit that has the settings, or WORKING_TREE. Its benchmarks are the last resort."""
    only_watched: bool = False
    """Measure only the benchmarks whose `paths` match a changed file, or all if none does."""
    shard: int = 1
    shards: int = 1
    own_settings: bool = False
    """The settings come from the tree that is head, so they must fit its suite."""
    base_python: str | None = None
    head_python: str | None = None
    profile_all: bool = False
    skippable: Collection[str] | None = None
    """The benchmarks that may be `unaffected`. None is all, unless there are `patterns`."""
    one_pair: bool = True
    """Whether one pair of samples may decide. That gives a verdict, but not a precise change."""
    probe_only: bool = False
    environment: str = ""
    """Which of the settings' environments to measure."""

    def may_skip(self, name: str) -> bool:
        """Whether a benchmark goes uncounted if the change cannot reach it."""
        if self.probe_only:
            return True
        if self.settings.count_all or self.profile_all:
            return False
        return not self.patterns if self.skippable is None else name in self.skippable


def measure(request: Request, progress: Progress | None = None) -> Measurements:
    """Prepare both sides and sample them once. What stops that is in the result's `error`."""
    with prepare(request, progress or Progress()) as comparison:
        return comparison.sample()


def measure_environments(request: Request, progress: Progress) -> list[Measurements]:
    """Measure one environment after another."""
    results = []
    for name in request.settings.environment_names:
        if name:
            progress.stage(f"Environment {name}")
        results.append(measure(replace(request, environment=name), progress))
    return results


@contextlib.contextmanager
def prepare(request: Request, progress: Progress) -> Iterator["Comparison"]:
    """Check out and build both sides and find their benchmarks. Leaving the block deletes them."""
    with contextlib.ExitStack() as stack:
        yield Comparison(request, progress, stack)


class Comparison:
    """Two prepared sides, which can be sampled any number of times."""

    def __init__(self, request: Request, progress: Progress, stack: contextlib.ExitStack) -> None:
        """Prepare the sides. Closing `stack` deletes them."""
        self._request, self._progress, self._stack = request, progress, stack
        self._sampled = False
        self._prepared = self._prepare()

    def _prepare(self) -> "_Prepared | str | None":
        """Return new sides, an error message, or None if the environment is not needed."""
        request = self._request
        self._context = _Context(base=request.base, head=request.head or "")
        self._context["environment"] = request.environment
        named = map(request.settings.environment_of, request.patterns)
        self._context["named"] = bool(request.environment) and request.environment in named
        try:
            self._stack.close()
            space = self._stack.enter_context(workspace(request.repo, request.base, request.head))
            self._context["base"], self._context["head"] = space.commits["base"], space.head
            self._context["dirty"] = space.dirty
            if not _is_needed(request, space):
                return None
            return _Prepared(request, space, self._progress, self._context)
        except (UserError, OSError) as error:
            return _error_message(error)

    def sample(self, names: Sequence[str] = (), precision: float | None = None) -> Measurements:
        """Take new samples, from new processes. What stops that is in the result's `error`.

        `names` takes the place of the request's patterns and shard, and those are all counted.
        Without a `precision`, each benchmark is sampled until it has a verdict under the settings.
        With one, it is sampled until its change is clearly below or above that many percent, and
        profiled if above. The other costs are then left out.
        """
        if self._sampled and isinstance(self._prepared, _Prepared) and not self._prepared.reset():
            logger.debug("Preparing the sides again, since a benchmark overwrote their files")
            self._prepared = self._prepare()
        self._sampled = True
        request = self._request
        if names:
            request = replace(request, patterns=tuple(names), skippable=(), shard=1, shards=1)
        context = self._context.copy()
        context["shard"], context["shards"] = request.shard, request.shards
        if self._prepared is None:
            return Measurements(**context, left_out=True)
        if isinstance(self._prepared, str):
            return Measurements(**context, error=self._prepared)
        try:
            return self._prepared.sample(request, precision, context)
        except (UserError, OSError) as error:
            return Measurements(**context, error=_error_message(error))


def _is_needed(request: Request, space: Workspace) -> bool:
    if not request.environment:
        return True
    own = request.settings.of(request.environment)
    if not space.has_folder(own.directory):
        # Either the change is older than the project, or its own settings have an error to report.
        return request.own_settings
    if request.patterns:
        return own.may_match(request.patterns)
    # The history needs every benchmark in every record.
    if request.skippable is not None or own.count_all:
        return True
    return request.environment in environments_to_run(space, request.settings)


def rules_for_precision(precision: float) -> Rules:
    """The rules under which samples are taken at this precision, and must then be judged."""
    return Rules(threshold=precision)


class _Context(TypedDict, total=False):
    """The fields of `Measurements` that are known so far, which an error is reported with."""

    base: str
    head: str
    dirty: bool
    environment: str
    named: bool
    unmatched: list[str]
    shard: int
    shards: int
    changed_suite: list[str]
    changed_settings: list[str]
    base_environment: Environment
    head_environment: Environment
    base_setup_log: str
    suite_size: int
    exact_tables: list[str]
    selected: list[str]


class _Prepared:
    """The built sides of a comparison and their benchmarks. Its methods fill in the `context`."""

    def __init__(
        self, request: Request, space: Workspace, progress: Progress, context: _Context
    ) -> None:
        self._space, self._progress = space, progress
        settings = request.settings.of(request.environment)
        logger.debug("Comparing %s, in %s", space.commits, space.folder)
        self._suites = find_suites(
            space, request.settings, request.environment, request.target, request.settings_from
        )
        context["changed_suite"] = self._suites.changed_files
        context["changed_settings"] = self._suites.changed_settings

        self._counter = NO_COUNTER if request.probe_only else choose_counter().counter
        pythons = {"base": request.base_python, "head": request.head_python}
        base, head = self._sides = prepare_sides(space, settings, pythons, progress)
        context["base_environment"] = self._environment(base)
        context["head_environment"] = self._environment(head)
        if base.failure:
            context["base_setup_log"] = storable(base.failure)

        progress.stage("Finding benchmarks")
        byte_compile({side: python_files(side) for side in self._sides})
        self._installer = SuiteInstaller(space, self._sides, self._suites.paths)
        self._benchmarks, context["unmatched"] = self._find_benchmarks(request, settings)
        context["changed_suite"] = self._suites.changed_files
        names = [benchmark.name for benchmark in self._benchmarks]
        check_not_empty(names)
        context["suite_size"] = len(names)
        context["exact_tables"] = [
            name
            for name in names
            if not settings.benchmarks.keys().isdisjoint(spellings(name, settings.environments))
        ]
        self._settings = settings.for_names(context["exact_tables"])

    def sample(self, request: Request, precision: float | None, context: _Context) -> Measurements:
        space, sides, suites, settings = self._space, self._sides, self._suites, self._settings
        selected, unmatched = self._select(request)
        context["unmatched"] = [*context["unmatched"], *unmatched]
        if not selected:
            return Measurements(**context, left_out=True)
        context["selected"] = names = sorted(benchmark.name for benchmark in selected)
        benchmarks = shard_of(selected, request.shard, request.shards)
        logger.debug("Sampling %s", [benchmark.name for benchmark in benchmarks])

        fixed_rules = None if precision is None else rules_for_precision(precision)
        rules = {name: fixed_rules or settings.rules(name) for name in names}
        imports = ImportCheck(space.repo, sides, space.changed, suites.paths)
        sampler = Sampler(
            self._counter, settings.timeout, imports, self._progress, costs=precision is None
        )
        one_pair = request.one_pair and precision is None and not request.probe_only
        coverage = Coverage(sides[1], set(space.changed) - suites.paths)
        runner = SuiteRunner(
            sides,
            suites,
            self._installer,
            sampler,
            rules,
            request.profile_all,
            ProbePlan(request.may_skip, one_pair, request.probe_only),
            why_all_reached(space, sides),
            coverage,
        )
        runs, replaced = runner.run(benchmarks)
        caveats.check_same_hooks(sampler)

        base, head = ((side.python.version, side.python.packages) for side in sides)
        two_pythons = request.base_python != request.head_python
        no_setup = not two_pythons and (request.base_python or not settings.setup)
        profiled = any(run.head.profile for run in runs)
        # `explain` on one commit compares nothing, so the model may be in the suite itself.
        one_commit = request.profile_all and not space.changed
        return Measurements(
            **context,
            runs=within_budget(runs),
            informative=imports.used_checkout or two_pythons or base != head or one_commit,
            unmeasured=caveats.unmeasured(space, suites, replaced, imports),
            changed_lines=self._changed_lines() if profiled else {},
            may_skip=all(map(request.may_skip, names)),
            not_run=coverage.not_run(runs),
            notes=[
                *caveats.shared_file_notes(space, sides, runs, imports),
                *(unbuilt_notes(space) if no_setup else []),
                *suites.notes,
                *caveats.missing_hook_notes(sampler),
            ],
        )

    def reset(self) -> bool:
        """Undo a sampling, in which only head ran the edited benchmarks.

        Returns False if a benchmark overwrote or deleted a file, which cannot be undone.
        """
        for side in self._sides:
            side.sandboxes.clean_checkout()
        if any(side.sandboxes.shared_files for side in self._sides):
            return False
        self._sides = [self._with_new_sandboxes(side) for side in self._sides]
        return True

    def _with_new_sandboxes(self, side: Side) -> Side:
        sandboxes = Sandboxes(side.folder, side.variables, self._settings.env)
        sandboxes.note_checkout()
        return replace(side, sandboxes=sandboxes)

    def _environment(self, side: Side) -> Environment:
        both_built = not any(side.failure for side in self._sides)
        return Environment(
            machine=machine.describe(),
            counter=self._counter.name,
            python=side.python.version,
            packages=side.python.packages if both_built else {},
        )

    def _find_benchmarks(
        self, request: Request, settings: Settings
    ) -> tuple[list[SelectedBenchmark], list[str]]:
        (base, head), suites = self._sides, self._suites
        own_suites = [(base, suites.base), (head, suites.head)]
        for side, suite in own_suites:
            self._installer.install(side, dict.fromkeys(suite.files_and_helpers, suite))
            side.sandboxes.note_checkout()
        at_base, at_head = collect(own_suites, settings.timeout)
        clean_checkouts(self._sides)
        changed, commits = set(self._space.changed), self._space.commits
        if at_base.pytest_inputs and suites.base.commit == commits["base"]:
            if settings.helpers is None and suites.head.commit == commits["head"]:
                suites = self._suites = with_fixture_files(suites, at_base, self._sides, changed)
                self._installer.add(suites.paths)
            pin_pytest_settings(at_base, at_head, suites.base, self._sides, changed)
            for side in self._sides:
                side.sandboxes.note_checkout()
        # The base branch's settings may name a benchmark that is newer than this change.
        to_validate = settings if request.own_settings else suites.head_settings
        unmatched = []
        if to_validate and suites.head.commit == commits["head"]:
            unmatched = check_settings(to_validate, at_head, head.files)
        check_unique_names(at_head)
        return match_benchmarks(at_base, at_head, suites.base, suites.head), unmatched

    def _select(self, request: Request) -> tuple[list[SelectedBenchmark], list[str]]:
        benchmarks, changed = self._benchmarks, self._space.changed
        if request.patterns:
            return select_by_name(benchmarks, request.patterns, self._settings)
        # Any file of the suite may be a helper to any benchmark.
        if not request.only_watched or not self._suites.paths.isdisjoint(changed):
            return benchmarks, []
        watching = [item for item in benchmarks if watches(self._settings, item.name, changed)]
        return watching or benchmarks, []

    def _changed_lines(self) -> dict[str, list[tuple[int, int]]]:
        edits = changed_lines(self._space.store, *self._space.commits.values())
        # Both sides ran the same benchmark files, so an edit to one of them caused nothing.
        return {file: edits[file] for file in edits.keys() - self._suites.paths}


def _error_message(error: UserError | OSError) -> str:
    logger.debug("Measuring stopped", exc_info=error)
    if isinstance(error, UserError):
        return storable(str(error))
    return f"Measuring stopped: {error}. Check the disk and TMPDIR, and try again."
