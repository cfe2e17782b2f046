"""`python -m tools.speed [PART ...]` prints the speed table, and exits 1 on a missed target."""

import sys

from drcompile.cli.output import print_err
from drcompile.measure import machine
from drcompile.measure.counter.choose import valgrind_counter
from drcompile.measure.signals import treat_signals_as_interrupts
from drcompile.render.markdown.syntax import table
from tools.speed import library, one_sample, other_costs, pull_requests, reach, scaling, small_tests

PARTS = {
    "scaling": scaling.findings,
    "sample": one_sample.findings,
    "pull-request": pull_requests.findings,
    "library": library.findings,
    "reach": reach.findings,
    "pytest": small_tests.findings,
    "costs": other_costs.findings,
}


def main(parts: list[str]) -> int:
    if unknown := [part for part in parts if part not in PARTS]:
        sys.exit(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    treat_signals_as_interrupts()
    found = []
    for part in parts or PARTS:
        for each in PARTS[part]():
            # At once too, so that a late failure loses no figure.
            print_err(f"== {each.what}: {each.ours}, {each.baseline}, {each.ratio}")
            found.append(each)
    print(f"{machine.describe()}, {machine.cores()} cores, {valgrind_counter().name}\n")
    rows = [[each.what, each.ours, each.baseline, each.ratio, each.target] for each in found]
    print(table(["", "Ours", "Baseline", "Ratio", "Target"], rows))
    missed = [each.what for each in found if not each.held]
    print("", *(f"MISSED: {what}" for what in missed), sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
