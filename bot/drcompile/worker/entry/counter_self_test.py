"""Count a loop of known length, to check that a counter works."""

from __future__ import annotations

import ctypes
import json
import mmap
import os

from ..errors import BenchmarkError, UnsupportedEnvironment
from ..sampling.counter import open_counter

# Machine code for a loop of two instructions: decrement the argument, and repeat until zero.
_LOOPS = {
    "x86_64": bytes.fromhex("48ffcf 75fb c3"),
    "aarch64": bytes.fromhex("000400f1 e1ffff54 c0035fd6"),
}
ITERATIONS = 5_000_000


def main(spec: str) -> None:
    """Print the expected and the measured count as JSON, or the error."""
    try:
        print(json.dumps({"expected": 2 * ITERATIONS, "counted": _count(spec)}))
    except (BenchmarkError, OSError) as error:
        print(json.dumps({"error": str(error)}))


def _count(spec: str) -> int:
    code = _LOOPS.get(os.uname().machine)
    read = open_counter(json.loads(spec))
    if code is None or read is None:
        raise UnsupportedEnvironment(f"counting is not supported on {os.uname().machine}")
    page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(code)
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    loop = ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address)

    def counted(iterations: int) -> int:
        before = read()
        loop(iterations)
        return read() - before

    # A counter may work on one kind of core only, and reading it on another then fails.
    for core in sorted(os.sched_getaffinity(0)):
        os.sched_setaffinity(0, [core])
        counted(1)
    # The difference removes the cost of the calls themselves.
    calls = min(counted(1) for _ in range(3))
    return counted(ITERATIONS + 1) - calls
