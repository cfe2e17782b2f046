"""`drcompile doctor`."""

import shutil
import sys
from importlib.metadata import PackageNotFoundError, version

from drcompile.cli.debug import Debug
from drcompile.cli.output import print_out
from drcompile.demo import GET_TORCH
from drcompile.errors import UserError
from drcompile.measure import machine
from drcompile.measure.counter.choose import choose_counter

# Before this release Valgrind emulates fused multiply-add, which makes running a model slow.
_QUICK_VALGRIND = (3, 23)


def doctor(debug: Debug = False) -> None:
    """Say which counter this machine gets, and test it on a loop of known length."""
    choice = choose_counter()
    name, self_test = choice.counter.name, choice.self_test
    lines = [f"Counter:  {name}"]
    if choice.why_not_hardware:
        lines.append(f"          No hardware counter: {choice.why_not_hardware}.")
        if tuple(int(part) for part in name.split()[-1].split(".")[:2]) < _QUICK_VALGRIND:
            lines.append(
                "          A newer Valgrind (conda-forge has one) runs large models faster."
            )
    lines += [
        f"Test:     read {self_test.counted:,} for a loop of {self_test.expected:,} instructions",
        f"Machine:  {machine.describe()}",
        f"          {machine.cores()} cores, {machine.memory() / machine.GIB:.1f} GiB free",
        f"Python:   {sys.version.split()[0]}, {_torch()}",
    ]
    if not shutil.which("g++"):
        lines.append("Missing:  g++, which Inductor needs. Install it: `sudo apt-get install g++`.")
    print_out("\n".join(lines))
    if not shutil.which("git"):
        raise UserError("git is not installed. Install it: `sudo apt-get install git`.")


def _torch() -> str:
    try:
        return f"torch {version('torch')}"
    except PackageNotFoundError:
        return f"no torch. Plain benchmarks need none; for the others, run `{GET_TORCH}`."
