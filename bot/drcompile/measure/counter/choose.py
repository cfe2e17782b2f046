"""Choosing an instruction counter, and testing that it works."""

import json
import logging
import os
import platform
import shlex
import subprocess
import sys
from dataclasses import dataclass, field, replace

from drcompile.errors import UserError
from drcompile.measure.counter.valgrind import TOOL, build_tool, find_valgrind
from drcompile.resources import WORKER
from drcompile.worker.protocol import CounterSpec

TOLERANCE = 0.001
_VALGRIND_MARCH = {"x86_64": "x86-64-v3", "aarch64": "armv8-a"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counter:
    """An instruction counter, and how to start a worker that uses it."""

    name: str
    spec: CounterSpec
    """What worker/sampling/counter.py opens."""
    launcher: tuple[str, ...] = ()
    """The command that the worker's Python runs under."""
    variables: dict[str, str] = field(default_factory=dict)
    march: str | None = None
    """The newest instruction set that it can run, as a compiler names it. None is any."""

    def switched_off(self) -> "Counter":
        """Count nothing, but keep the variables, which choose the code that torch runs."""
        return replace(self, spec=NO_COUNTER.spec, launcher=())


@dataclass(frozen=True)
class SelfTestResult:
    """The real length of the test loop in instructions, and what the counter read."""

    expected: int
    counted: int


NO_COUNTER = Counter("none", {"kind": "none"})
HARDWARE = Counter("hardware", {"kind": "hardware"})


def valgrind_counter() -> Counter:
    """The counter that runs our Valgrind tool, which is built on first use."""
    valgrind = find_valgrind()
    folder = build_tool(valgrind)
    variables = {"VALGRIND_LIB": str(folder)}
    if platform.machine() == "x86_64":
        variables |= {
            # Valgrind has no AVX-512.
            "ATEN_CPU_CAPABILITY": "avx2",
            # Inductor then need not build a test program in every benchmark process.
            "TORCHINDUCTOR_VEC_ISA_OK": "1",
            # An old Valgrind emulates fused multiply-add, and a matmul then takes minutes.
            "MKL_CBWR": "COMPATIBLE",
            "ONEDNN_MAX_CPU_ISA": "SSE41",
        }
    options = ("-q", "--vgdb=no", "--command-line-only=yes", "--fair-sched=try", "--sanity-level=0")
    return Counter(
        f"Valgrind {valgrind.version}",
        {"kind": "valgrind", "library": str(folder / "client.so")},
        (str(valgrind.launcher), f"--tool={TOOL}", *options),
        variables,
        _VALGRIND_MARCH.get(platform.machine()),
    )


def self_test(counter: Counter, python: str = sys.executable) -> SelfTestResult:
    """Count a loop of known length. Some virtual machines open a counter that then reads 0."""
    command = [
        *counter.launcher,
        python,
        "-S",
        WORKER,
        "counter_self_test",
        json.dumps(counter.spec),
    ]
    done = subprocess.run(
        command, env=os.environ | counter.variables, capture_output=True, text=True, check=False
    )
    logger.debug("Self-test exited with %d: %s", done.returncode, shlex.join(command))
    try:
        result = json.loads(done.stdout)
    except ValueError:
        raise UserError(f"it did not start: {done.stderr.strip()[-600:]}") from None
    if "error" in result:
        raise UserError(result["error"])
    loop = SelfTestResult(**result)
    if abs(loop.counted - loop.expected) > TOLERANCE * loop.expected:
        raise UserError(f"it read {loop.counted:,} for a loop of {loop.expected:,} instructions")
    return loop


@dataclass(frozen=True)
class CounterChoice:
    """The chosen counter, with the result of its self-test."""

    counter: Counter
    self_test: SelfTestResult
    why_not_hardware: str | None = None


def choose_counter(hardware: Counter = HARDWARE) -> CounterChoice:
    """Choose the hardware counter if it works, or else Valgrind. DRCOMPILE_COUNTER forces one."""
    if sys.platform != "linux":
        raise UserError("Counting needs Linux. Here, add `--no-count` to `run` or `compare`.")
    wanted = os.environ.get("DRCOMPILE_COUNTER", "").strip().lower()
    if wanted not in ("", "hardware", "valgrind"):
        raise UserError(f'DRCOMPILE_COUNTER is "{wanted}". Set it to hardware or valgrind.')
    why_not = "DRCOMPILE_COUNTER asks for Valgrind"
    if wanted != "valgrind":
        try:
            result = self_test(hardware)
        except UserError as error:
            why_not = str(error)
        else:
            logger.debug("Using the hardware counter, which passed its self-test")
            return CounterChoice(hardware, result)
    if wanted == "hardware":
        raise UserError(f"There is no hardware counter: {why_not}. Unset DRCOMPILE_COUNTER.")
    try:
        counter = valgrind_counter()
    except UserError as error:
        raise UserError(f"There is no hardware counter ({why_not}). {error}") from None
    logger.debug("Using %s, and not the hardware counter: %s", counter.name, why_not)
    try:
        return CounterChoice(counter, self_test(counter), why_not)
    except UserError as error:
        raise UserError(
            f"The counter on {counter.name} does not count: {error}. "
            "Name another Valgrind in DRCOMPILE_VALGRIND."
        ) from None
