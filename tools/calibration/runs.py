"""Measuring cases, and keeping their raw samples so that a long run can be resumed."""

import multiprocessing
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from drcompile.cli.output import print_err, write
from drcompile.cli.progress import live_progress
from drcompile.errors import UserError
from drcompile.models.measurements import Measurements, read_measurements
from tools.calibration.cases.case import Case, make_repository, measure_case


def measure_all(
    cases: Sequence[Case], results: Path, repository: Callable[[Path], Path] = make_repository
) -> dict[str, Measurements]:
    """Return each case's samples by name. A case with a file in `results` is read from it."""
    results.mkdir(parents=True, exist_ok=True)
    files = {case.name: results / f"{case.name}.json" for case in cases}
    if waiting := [case for case in cases if not files[case.name].exists()]:
        with tempfile.TemporaryDirectory(prefix="drcompile-calibrate-") as scratch:
            repo = repository(Path(scratch))
            for case in waiting:
                print_err(f"== {case.name}")
                with live_progress() as progress:
                    measured = measure_case(repo, case, progress)
                if measured.error:
                    raise UserError(f"{case.name}: {measured.error}")
                write(files[case.name], measured.model_dump_json())
    return {name: read_measurements(file.read_bytes()) for name, file in files.items()}


def measure_two_at_once(cases: Sequence[Case], results: Path) -> dict[str, Measurements]:
    """Measure in two processes. Each would fill the machine alone, so every core stays busy."""
    # Forks, since a case's edits are closures, which a pool could not send.
    fork = multiprocessing.get_context("fork").Process
    processes = [fork(target=measure_all, args=(cases[start::2], results)) for start in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        raise UserError("A case failed, as shown above. Fix it, and resume the calibration.")
    return measure_all(cases, results)
