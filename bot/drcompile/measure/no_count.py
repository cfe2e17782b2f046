"""`drcompile run --no-count`: running each benchmark once, in place, so that it can be debugged."""

import contextlib
import json
import logging
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from drcompile.config import Settings
from drcompile.errors import UserError
from drcompile.git.run import git
from drcompile.measure.environment.import_roots import import_roots, modules_of
from drcompile.measure.environment.interpreter import (
    choose_python,
    inspect_python,
    passed_variables,
)
from drcompile.measure.environment.workspace import workspace
from drcompile.measure.prepare import prepare_sides
from drcompile.measure.progress import Progress
from drcompile.measure.sites import place_sites
from drcompile.measure.suite.checks import (
    check_names,
    check_not_empty,
    check_suite_patterns,
    check_unique_names,
)
from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite
from drcompile.measure.suite.install import find_suite
from drcompile.models.no_count_result import NoCountResult
from drcompile.name_patterns import matching
from drcompile.resources import WORKER
from drcompile.worker.protocol import NoCountEvent, NoCountRequest

logger = logging.getLogger(__name__)

# Variables with these prefixes are read at start-up, so setting them later has no effect.
_READ_AT_START = ("PYTHON", "LD_", "DYLD_")


@dataclass(frozen=True)
class RunTarget:
    """The Python and the folder in which the benchmarks run."""

    python: str
    tree: Path
    files: dict[str, str]

    def owns(self, file: str) -> bool:
        return Path(self.source_of(file)).as_posix() in self.files

    def source_of(self, file: str) -> str:
        return _relative(file, self)


@contextlib.contextmanager
def open_target(repo: Path, settings: Settings, named_python: str | None) -> Iterator[RunTarget]:
    """Choose where to run, without running `setup`.

    That is the working tree itself where possible, so that a debugger's breakpoints work.
    """
    if settings.setup and not named_python:
        named_python = _developers_environment(repo, settings.directory)
    python = choose_python(settings, repo, named_python)
    interpreter = inspect_python(python, dict(os.environ), settings.overlay)
    listed = git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = {path: "" for path in sorted(listed.split("\0")) if (repo / path).is_file()}
    check_suite_patterns(settings, files)
    roots = import_roots(repo, settings.directory)
    in_place = {str(repo / root / name) for root in roots for name in settings.overlay}
    # Either there is no overlay, or it is built in place already.
    if in_place.issuperset(interpreter.folders.values()):
        yield RunTarget(interpreter.executable, repo, files)
        return
    # An overlay links built files into the tree, and the user's tree must stay untouched.
    with workspace(repo, None, None) as space:
        (side,) = prepare_sides(space, settings, {"head": python}, Progress())
        yield RunTarget(interpreter.executable, side.tree, files)


def _developers_environment(repo: Path, directory: str) -> str | None:
    """Find the environment that most likely has what `setup` would install."""
    named = (os.environ.get("DRCOMPILE_PYTHON"), os.environ.get("VIRTUAL_ENV"))
    nearby = (repo / directory / ".venv", repo / ".venv")
    local = (str(folder) for folder in nearby if (folder / "pyvenv.cfg").is_file())
    return next(filter(None, (*named, *local)), None)


def run_without_counting(
    target: RunTarget, settings: Settings, patterns: Sequence[str]
) -> tuple[list[NoCountResult], list[str]]:
    """Run each selected benchmark once, in this process if possible.

    Also returns what `check_names` leaves to check.
    """
    roots, project = import_roots(target.tree, settings.directory), target.tree / settings.directory
    suite = find_suite("", target.files, settings)
    variables = {"TORCHINDUCTOR_COMPILE_THREADS": "1", **passed_variables(settings.env)}
    with tempfile.TemporaryDirectory(prefix="drcompile-", ignore_cleanup_errors=True) as folder:
        request, events_file = Path(folder, "request.json"), Path(folder, "results.jsonl")
        fields: NoCountRequest = {
            "path_prepend": [str(target.tree / root) for root in roots],
            "files": [str(target.tree / path) for path in suite.paths()],
            "pytest": [entry.arguments(settings.directory) for entry in suite.pytest],
            "patterns": list(patterns),
            "prefix": settings.prefix,
            "folder": folder,
            "results": str(events_file),
        }
        request.write_text(json.dumps(fields))
        events_file.touch()
        arguments, status = [WORKER, "no_count", str(request)], 0
        alone = len(settings.environments) <= 1
        if alone and _can_run_here(target.python, modules_of(target.files, roots), variables):
            _run_here(arguments, project, variables)
        else:
            status = _run_child([target.python, *arguments], project, variables)
            logger.debug("%s exited with status %d", target.python, status)
        events = [json.loads(line) for line in events_file.read_text("utf-8").splitlines()]
    return _read_events(events, status, target, settings, patterns)


def _can_run_here(python: str, modules: Collection[str], variables: Collection[str]) -> bool:
    """Whether this process can run the benchmarks.

    It cannot if it has already imported a copy of the project, which may be a library that we use.
    """
    same_folder = Path(python).parent == Path(sys.executable).parent
    imported = sys.modules.keys() - {"__main__"}
    return (
        same_folder
        and os.path.samefile(python, sys.executable)
        and imported.isdisjoint(modules)
        and not any(name.startswith(_READ_AT_START) for name in variables)
    )


def _run_here(arguments: list[str], tree: Path, variables: Mapping[str, str]) -> None:
    os.environ.update(variables)
    sys.argv = arguments
    with contextlib.chdir(tree):
        runpy.run_path(WORKER, run_name="__main__")


def _run_child(command: list[str], tree: Path, variables: Mapping[str, str]) -> int:
    # Ctrl-C reaches the child too, where a debugger takes it to mean "pause".
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(command, cwd=tree, env={**os.environ, **variables}).returncode
    finally:
        signal.signal(signal.SIGINT, handler)


def _read_events(
    events: Sequence[NoCountEvent],
    status: int,
    target: RunTarget,
    settings: Settings,
    patterns: Sequence[str],
) -> tuple[list[NoCountResult], list[str]]:
    collected, results, running = CollectedSuite(), [], []
    for event in events:
        if "stopped" in event:
            raise KeyboardInterrupt
        if "fatal" in event:
            raise UserError(event["fatal"])
        if "began" in event:
            running.append(event["began"])
        elif "ended" in event:
            running.pop()
        elif "declared" in event:
            declared = event["declared"]
            file = _relative(declared["file"], target)
            collected.add(BenchmarkInfo(declared["name"], file, line=declared["line"]))
        else:
            sites = place_sites(target, event["result"].get("sites", ()))
            results.append(NoCountResult.model_validate({**event["result"], "sites": sites}))
    if running:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        results.append(
            NoCountResult(name=running[-1], error=f"The process {how}, so nothing later ran.")
        )
    check_unique_names(collected)
    failed = any(result.error for result in results)
    names = collected.benchmarks.keys()
    # The worker declares only the tests that a pattern selects.
    if not failed and not patterns:
        check_not_empty(names)
    # A pattern may name a benchmark in a file that does not import.
    unmatched = [] if failed else check_names(settings, names, patterns)
    # The worker may have read a pattern as a glob before it found a benchmark of that exact name.
    unwanted = names - matching(names, patterns or ["*"], settings.environments)
    wanted = [_for_the_user(result, target) for result in results if result.name not in unwanted]
    return wanted, unmatched


def _for_the_user(result: NoCountResult, target: RunTarget) -> NoCountResult:
    """Make the paths relative, and add advice to an import error."""
    error = result.error and _relative(result.error, target)
    if error and "ModuleNotFoundError" in error.splitlines()[-1]:
        error += f"\nInstall it for {target.python}, or name another environment with --python."
    return result.model_copy(update={"name": _relative(result.name, target), "error": error})


def _relative(text: str, target: RunTarget) -> str:
    return text.replace(f"{target.tree}{os.sep}", "")
