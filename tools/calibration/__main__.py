"""`python -m tools.calibration FOLDER [PART ...]` measures what FOLDER lacks, and prints tables."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from drcompile.cli.output import write
from drcompile.measure.signals import treat_signals_as_interrupts
from tools.calibration import accuracy, blame, cost_warnings, library_blame
from tools.calibration.accuracy import Summary, reports_by_threshold
from tools.calibration.cases import costs, harmless, libraries, plain, slowdowns
from tools.calibration.cases.case import Case
from tools.calibration.runs import measure_all, measure_two_at_once
from tools.calibration.simulation import RECORDED, counts_of


def _plain(
    what: str, harmless_cases: Sequence[Case], step_cases: Sequence[Case], results: Path
) -> Iterator[Summary]:
    edits = measure_all(harmless_cases, results, plain.make_repository)
    steps = measure_all(step_cases, results, plain.make_repository)
    reports = reports_by_threshold(harmless_cases, edits)
    yield accuracy.harmless_summary(f"Harmless changes to {what}", reports)
    yield accuracy.step_summary(reports_by_threshold(step_cases, steps))
    yield accuracy.noise_summary(counts_of(edits), accuracy.LEAST_STEADY)


def _harmless(results: Path) -> Iterator[Summary]:
    measured = measure_two_at_once(harmless.CASES, results)
    reports = reports_by_threshold(harmless.CASES, measured)
    yield accuracy.harmless_summary("Harmless changes to torch", reports)
    yield cost_warnings.noise_summary("On busy cores", harmless.CASES, measured)


def _uncounted(results: Path) -> Iterator[Summary]:
    measured = measure_all(harmless.UNCOUNTED, results)
    yield cost_warnings.noise_summary("On idle cores", harmless.UNCOUNTED, measured)


def _costs(results: Path) -> Iterator[Summary]:
    for rises in (costs.IN_TORCH, costs.STEPS):
        measured = measure_all([rise.case for rise in rises], results, costs.make_repository)
        yield cost_warnings.rise_summary(rises, measured)


def _noise(results: Path) -> Iterator[Summary]:
    counts = counts_of(measure_all(harmless.NOISE, results))
    write(results / RECORDED.name, json.dumps(counts) + "\n")
    yield accuracy.noise_summary(counts)


def _simulation(results: Path) -> Iterator[Summary]:
    """Simulate on the counts of the part `noise` if it has run, and else on the recorded ones."""
    measured = results / RECORDED.name
    counts = json.loads((measured if measured.exists() else RECORDED).read_text())
    yield accuracy.simulation_summary(counts)


def _slowdowns(results: Path) -> Iterator[Summary]:
    yield blame.summary(measure_all(slowdowns.CASES, results))


def _libraries(results: Path) -> Iterator[Summary]:
    with tempfile.TemporaryDirectory(prefix="drcompile-libraries-") as scratch:
        folder = Path(scratch)
        cases = [libraries.case_of(each, folder) for each in libraries.TUNING + libraries.HELD_OUT]
        measured = measure_all(cases, results, lambda _: libraries.make_repository(folder))
    yield library_blame.summary(measured)


PARTS: dict[str, Callable[[Path], Iterator[Summary]]] = {
    "plain": partial(_plain, "plain code", plain.HARMLESS, plain.STEPS),
    "pytest": partial(_plain, "plain code under pytest", plain.PYTEST_HARMLESS, plain.PYTEST_STEPS),
    "harmless": _harmless,
    "uncounted": _uncounted,
    "noise": _noise,
    "simulation": _simulation,
    "slowdowns": _slowdowns,
    "libraries": _libraries,
    "costs": _costs,
}


def main(results: Path, parts: list[str]) -> int:
    if unknown := [part for part in parts if part not in PARTS]:
        sys.exit(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    treat_signals_as_interrupts()
    summaries = [summary for part in parts or PARTS for summary in PARTS[part](results)]
    print("\n\n".join(table for table, _ in summaries))
    missed = [target for _, targets in summaries for target in targets]
    print("", *(f"MISSED: {target}" for target in missed), sep="\n")
    return int(bool(missed))


sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
