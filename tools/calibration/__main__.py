"""`python -m tools.calibration FOLDER` measures what FOLDER lacks, and prints the tables."""

import json
import sys
from pathlib import Path

from drcompile.cli.output import write
from drcompile.measure.signals import treat_signals_as_interrupts
from tools.calibration import accuracy, blame
from tools.calibration.cases import harmless, plain, slowdowns
from tools.calibration.runs import measure_all
from tools.calibration.simulation import counts_of


def main(results: Path) -> int:
    treat_signals_as_interrupts()
    edits = measure_all(plain.HARMLESS, results, plain.make_repository)
    steps = measure_all(plain.STEPS, results, plain.make_repository)
    harmless_runs = measure_all(harmless.CASES, results)
    planted = measure_all(slowdowns.CASES, results)
    counts = counts_of(harmless_runs)
    write(results / "counts.json", json.dumps(counts) + "\n")
    reports = accuracy.reports_by_threshold
    summaries = [
        accuracy.harmless_summary(
            "Harmless changes to torch", reports(harmless.CASES, harmless_runs)
        ),
        accuracy.noise_summary(counts),
        accuracy.harmless_summary("Harmless changes to plain code", reports(plain.HARMLESS, edits)),
        accuracy.step_summary(reports(plain.STEPS, steps)),
        accuracy.noise_summary(counts_of(edits), accuracy.LEAST_STEADY),
        accuracy.simulation_summary(counts),
        blame.summary(planted),
    ]
    print("\n\n".join(table for table, _ in summaries))
    missed = [target for _, targets in summaries for target in targets]
    print("", *(f"MISSED: {target}" for target in missed), sep="\n")
    return int(bool(missed))


sys.exit(main(Path(sys.argv[1])))
