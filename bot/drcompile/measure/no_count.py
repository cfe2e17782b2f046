"""Running the working tree's benchmarks where they are, once each, for a person to debug."""

import contextlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drcompile.config import Settings, check_patterns, matching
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
from drcompile.measure.suite.changes import check_suite_patterns
from drcompile.measure.suite.collect import BenchmarkInfo, CollectedSuite
from drcompile.measure.suite.install import find_suite
from drcompile.models.no_count_result import NoCountResult
from drcompile.resources import WORKER

# These are read as a process starts, so they cannot be set in one that runs.
_AT_START = ("PYTHON", "LD_", "DYLD_")


@dataclass(frozen=True)
class RunTarget:
    """Where the benchmarks run."""

    python: str
    tree: Path
    files: dict[str, str]


@contextlib.contextmanager
def open_target(repo: Path, settings: Settings, asked: str | None) -> Iterator[RunTarget]:
    """The working tree itself, so that a debugger's breakpoints hold. `setup` is never run."""
    asked = asked or (_developers_environment(repo) if settings.setup else None)
    python = choose_python(settings, repo, asked)
    facts = inspect_python(python, dict(os.environ), settings.overlay)
    listed = git(repo, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = {path: "" for path in sorted(listed.split("\0")) if (repo / path).is_file()}
    check_suite_patterns(settings, files)
    own = {str(repo / root / name) for root in import_roots(repo) for name in settings.overlay}
    if own.issuperset(facts.folders.values()):  # No overlay, or it is built in place already.
        yield RunTarget(facts.executable, repo, files)
        return
    # An overlay links built files into the tree, and the user's is not ours to write to.
    with workspace(repo, None, None) as space:
        (side,) = prepare_sides(space, settings, {"head": python}, Progress())
        yield RunTarget(facts.executable, side.tree, files)


def _developers_environment(repo: Path) -> str | None:
    """One that most likely holds what `setup` would install."""
    named = (os.environ.get("DRCOMPILE_PYTHON"), os.environ.get("VIRTUAL_ENV"))
    local = repo / ".venv"
    return next(filter(None, named), str(local) if (local / "pyvenv.cfg").is_file() else None)


def run_without_counting(
    stage: RunTarget, settings: Settings, patterns: Sequence[str]
) -> list[NoCountResult]:
    roots = import_roots(stage.tree)
    suite = find_suite("", stage.files, settings)
    variables = {"TORCHINDUCTOR_COMPILE_THREADS": "1", **passed_variables(settings.env)}
    with tempfile.TemporaryDirectory(prefix="drcompile-", ignore_cleanup_errors=True) as folder:
        request, results = Path(folder, "request.json"), Path(folder, "results.jsonl")
        fields = {
            "first": [str(stage.tree / root) for root in roots],
            "files": [str(stage.tree / path) for path in suite.paths()],
            "patterns": list(patterns),
            "folder": folder,
            "results": str(results),
        }
        request.write_text(json.dumps(fields))
        results.touch()
        arguments, status = [WORKER, "no_count", str(request)], 0
        if _fits_here(stage.python, modules_of(stage.files, roots), variables):
            _run_here(arguments, stage.tree, variables)
        else:
            status = _run_child([stage.python, *arguments], stage.tree, variables)
        events = [json.loads(line) for line in results.read_text("utf-8").splitlines()]
    return _read(events, status, stage, patterns)


def _fits_here(python: str, modules: Collection[str], variables: Collection[str]) -> bool:
    """Not if we have already imported another copy of the project, as of a library we use."""
    ours = Path(python).parent == Path(sys.executable).parent
    taken = sys.modules.keys() - {"__main__"}
    return (
        ours
        and os.path.samefile(python, sys.executable)
        and taken.isdisjoint(modules)
        and not any(name.startswith(_AT_START) for name in variables)
    )


def _run_here(arguments: list[str], tree: Path, variables: Mapping[str, str]) -> None:
    os.environ.update(variables)
    sys.argv = arguments
    with contextlib.chdir(tree):
        runpy.run_path(WORKER, run_name="__main__")


def _run_child(command: list[str], tree: Path, variables: Mapping[str, str]) -> int:
    # Ctrl-C reaches the child too, where a debugger takes it to mean "pause".
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.run(command, cwd=tree, env={**os.environ, **variables}).returncode
    finally:
        signal.signal(signal.SIGINT, before)


def _read(
    events: Sequence[dict[str, Any]], status: int, stage: RunTarget, patterns: Sequence[str]
) -> list[NoCountResult]:
    catalogue, trials, running = CollectedSuite(), [], []
    for event in events:
        match event:
            case {"stopped": True}:
                raise KeyboardInterrupt
            case {"fatal": message}:
                raise UserError(message)
            case {"began": name}:
                running.append(name)
            case {"ended": _}:
                running.pop()
            case {"declared": entry}:
                catalogue.add(BenchmarkInfo(**entry | {"file": _relative(entry["file"], stage)}))
            case {"trial": fields}:
                trials.append(NoCountResult(**fields))
    if running:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        trials.append(
            NoCountResult(name=running[-1], error=f"The process {how}, so nothing later ran.")
        )
    if catalogue.clashes:
        raise UserError(catalogue.clashes[0])
    if not any(trial.error for trial in trials):  # Else the name may be in a broken file.
        if not catalogue.entries:
            raise UserError("The files in `suite` declare no benchmark. Add one with @benchmark.")
        check_patterns(patterns, catalogue.entries, "-k")
    # The worker took each name as it came, and could not know that an exact one would follow.
    unwanted = catalogue.entries.keys() - matching(catalogue.entries, patterns or ["*"])
    return [_for_the_user(trial, stage) for trial in trials if trial.name not in unwanted]


def _for_the_user(trial: NoCountResult, stage: RunTarget) -> NoCountResult:
    error = trial.error and _relative(trial.error, stage)
    if error and "ModuleNotFoundError" in error.splitlines()[-1]:
        error += f"\nInstall it for {stage.python}, or name another environment with --python."
    sites = [
        s.model_copy(update={"file": s.file and _relative(s.file, stage)}) for s in trial.sites
    ]
    return trial.model_copy(
        update={"name": _relative(trial.name, stage), "error": error, "sites": sites}
    )


def _relative(text: str, stage: RunTarget) -> str:
    return text.replace(f"{stage.tree}{os.sep}", "")
