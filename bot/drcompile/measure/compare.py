"""Measuring head against a merge base: the one path that the bot and the command line share."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from drcompile.config import Settings, check_patterns, matching
from drcompile.errors import UserError
from drcompile.git.checkout import snapshot
from drcompile.git.run import changed_lines
from drcompile.measure import caveats, machine
from drcompile.measure.build.inputs import unbuilt_notes
from drcompile.measure.counter.choose import choose_counter
from drcompile.measure.environment.bytecode import byte_compile, files_of
from drcompile.measure.environment.import_check import ImportCheck
from drcompile.measure.environment.side import Side
from drcompile.measure.environment.workspace import Workspace, workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.sampling.profile_merge import within_budget
from drcompile.measure.sampling.rounds import keep_apart, sample_until_decided
from drcompile.measure.sampling.run_suite import SuiteRuns
from drcompile.measure.sampling.sampler import Sampler
from drcompile.measure.suite.changes import Suites, check_against, find_suites
from drcompile.measure.suite.collect import collect
from drcompile.measure.suite.install import SuiteInstaller
from drcompile.measure.suite.selection import SelectedBenchmark, match_benchmarks, shard_of
from drcompile.models.measurements import Environment, Measurements
from drcompile.text import storable

WORKING_TREE = "the working tree"


@dataclass(frozen=True)
class Request:
    repo: Path
    base: str
    """The merge base itself."""
    head: str | None
    """None is the working tree."""
    settings: Settings
    target: str | None = None
    """The target branch's tip, whose benchmarks serve where the merge base has none."""
    patterns: tuple[str, ...] = ()
    settings_from: str | None = None
    """The commit that has the settings, or WORKING_TREE. Its benchmarks are the last resort."""
    wanted: Callable[[Settings, str, Sequence[str]], bool] | None = None
    """Whether a benchmark watches any of the changed files. If none does, all are measured."""
    shard: int = 1
    shards: int = 1
    own_settings: bool = False
    """The user chose `settings` for this very tree, so they must fit its suite."""
    base_python: str | None = None
    head_python: str | None = None
    profile_all: bool = False


def measure(request: Request, progress: Progress | None = None) -> Measurements:
    """What stops the comparison is in the result's `error`."""
    known: dict[str, Any] = {"base": request.base, "head": request.head or ""}
    known |= {"shard": request.shard, "shards": request.shards}
    try:
        with workspace(request.repo, request.base, request.head) as space:
            known |= {"base": space.commits["base"], "head": space.head, "dirty": space.dirty}
            _measure(request, space, progress or Progress(), known)
    except UserError as error:
        known["error"] = storable(str(error))
    except OSError as error:
        known["error"] = f"Measuring stopped: {error}. Check the disk and TMPDIR, and try again."
    return Measurements(**known)


def _measure(request: Request, space: Workspace, progress: Progress, known: dict[str, Any]) -> None:
    """Fills `known` as it goes, so that an error still comes with what was learned."""
    settings = request.settings
    suites = find_suites(space, settings, request.target, _source(request, space))
    known |= {"changed_suite": suites.changed_files, "changed_settings": suites.changed_settings}
    counter = choose_counter().counter
    pythons = {"base": request.base_python, "head": request.head_python}
    base, head = sides = prepare_sides(space, settings, pythons, progress)
    for side in sides:
        known[f"{side.name}_environment"] = Environment(
            machine=machine.describe(),
            counter=counter.name,
            python=side.python.version,
            packages={} if base.failure or head.failure else side.python.packages,
        )

    if base.failure:
        known["base_setup_log"] = storable(base.failure)

    progress.stage("Finding benchmarks")
    suite_paths = suites.base.pinned.keys() | suites.head.pinned.keys()
    byte_compile({side: files_of(side) for side in sides})
    installer = SuiteInstaller(space, sides, [suites.base, suites.head])
    lineup = _find_lineup(request, space, sides, suites, installer)
    known["suite_size"] = len(lineup)
    known["exact_tables"] = [e.entry.name for e in lineup if e.entry.name in settings.benchmarks]
    settings = settings.for_names(known["exact_tables"])
    lineup = _select(replace(request, settings=settings), lineup, space.changed, suite_paths)
    known["selected"] = sorted(each.entry.name for each in lineup)

    provenance = ImportCheck(space.repo, sides, space.changed, suite_paths)
    sampler = Sampler(counter, settings.timeout, provenance, progress)
    sample = partial(
        sample_until_decided,
        sampler,
        sides,
        settings=settings,
        rows=len(lineup),
        profile_all=request.profile_all,
    )
    suite_runs = SuiteRuns(sides, suites, installer, sample)
    runs = suite_runs.run(shard_of(lineup, request.shard, request.shards), sampler)
    known["unmeasured"] = caveats.unmeasured(space, suites, suite_runs.replaced, provenance)
    chosen = request.base_python != request.head_python
    unbuilt = not chosen and (request.base_python or not settings.setup)
    known["notes"] = [
        *caveats.notes(space, sides, runs, provenance),
        *(unbuilt_notes(space) if unbuilt else []),
        *suites.notes,
        *caveats.hook_notes(sampler),
    ]
    same_python = (base.python.version, base.python.packages) == (
        head.python.version,
        head.python.packages,
    )
    known["informative"] = provenance.used_checkout or chosen or not same_python
    known["runs"] = within_budget(runs)
    if any(run.head.profile for run in runs):
        edits = changed_lines(space.store, *space.commits.values())
        # Both sides ran the same benchmark files, so an edit to one caused nothing.
        known["changed_lines"] = {file: edits[file] for file in edits.keys() - suite_paths}


def _source(request: Request, space: Workspace) -> Callable[[], str] | None:
    commit = request.settings_from
    if commit == WORKING_TREE:
        return partial(snapshot, space.repo, space.store)
    return (lambda: commit) if commit else None


def _find_lineup(
    request: Request,
    space: Workspace,
    sides: Sequence[Side],
    suites: Suites,
    installer: SuiteInstaller,
) -> list[SelectedBenchmark]:
    base, head = sides
    own = [(base, suites.base), (head, suites.head)]
    for side, suite in own:
        installer.install(side, dict.fromkeys(suite.pinned, suite))
        side.sandboxes.note_checkout()
    at_base, at_head = collect(own, request.settings.timeout)
    keep_apart(sides)
    # The target branch's settings may well name a benchmark that is newer than this change.
    fitting = request.settings if request.own_settings else suites.head_settings
    if fitting and suites.head.commit == space.commits["head"]:
        check_against(fitting, at_head, head.files)
    elif at_head.clashes:
        raise UserError(at_head.clashes[0])
    lineup = match_benchmarks(at_base, at_head, suites.base, suites.head)
    if not lineup:
        raise UserError("The files in `suite` declare no benchmark. Add one with @benchmark.")
    return lineup


def _select(
    request: Request, lineup: list[SelectedBenchmark], changed: Sequence[str], suite: Set[str]
) -> list[SelectedBenchmark]:
    if request.patterns:
        # A file that does not import may be the one that holds what was asked for.
        unnamed = [each for each in lineup if each.entry.name.endswith(".py")]
        names = set(matching({each.entry.name for each in lineup}, request.patterns))
        chosen = [each for each in lineup if each.entry.name in names]
        if chosen or not unnamed:
            check_patterns(request.patterns, (each.entry.name for each in lineup), "-k")
        return chosen or unnamed
    wanted = request.wanted
    # Any file of the suite may be a helper to any benchmark.
    if wanted is None or not suite.isdisjoint(changed):
        return lineup
    return [each for each in lineup if wanted(request.settings, each.entry.name, changed)] or lineup
