"""`python -m calibrate FOLDER` measures the cases that FOLDER lacks, and prints the tables."""

import json
import sys
from pathlib import Path

from calibrate import accuracy, blame, harmless, slowdowns
from calibrate.runs import measure_all
from calibrate.simulation import counts_of
from drcompile.cli.output import write
from drcompile.measure.interrupts import treat_signals_as_interrupts


def main(results: Path) -> int:
    treat_signals_as_interrupts()
    innocent = measure_all(harmless.CASES, results)
    counts = counts_of(innocent)
    write(results / "counts.json", json.dumps(counts) + "\n")
    summaries = [
        accuracy.harmless_summary(innocent),
        accuracy.noise_summary(counts),
        accuracy.simulation_summary(counts),
        blame.summary(measure_all(slowdowns.CASES, results)),
    ]
    print("\n\n".join(table for table, _ in summaries))
    missed = [target for _, targets in summaries for target in targets]
    print("", *(f"MISSED: {target}" for target in missed), sep="\n")
    return int(bool(missed))


sys.exit(main(Path(sys.argv[1])))
