"""`make bench`: one compile of the partitioner benchmark under each way of counting it."""

import ctypes
import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from drcompile.config import Settings
from drcompile.measure.counters import valgrind_counter
from drcompile.measure.interpreter import pinned_variables
from drcompile.measure.valgrind import find_compiler, find_valgrind
from drcompile.render.figures import count
from drcompile.render.markdown import table
from drcompile.shipped import shipped

BENCHMARK = "aotdispatcher.py", "aotdispatcher_partitioner_cpu"
SPEED_UP, AGREEMENT = 5, 0.005
SWITCH = """
#include "callgrind.h"
void start(void) { CALLGRIND_START_INSTRUMENTATION; }
void stop(void) { CALLGRIND_DUMP_STATS; CALLGRIND_STOP_INSTRUMENTATION; }
"""


def compile_once(client: str, switch: str, scratch: str) -> None:
    """The same program runs under every tool, which each answer only their own requests."""
    from drcompile.worker import discovery, sample, torch_adapter

    gc.disable()
    read, callgrind = ctypes.PyDLL(client).drcompile_count, ctypes.PyDLL(switch)
    read.restype = ctypes.c_uint64
    torch_adapter.prepare_root()
    declared = discovery.load(str(shipped("benchmarks") / BENCHMARK[0]))
    (benchmark,) = (each for each in declared if each.name == BENCHMARK[1])
    sample.warm_up(benchmark, scratch)
    call = benchmark.set_up()
    began, before = time.process_time(), read()
    callgrind.start()
    call()
    seconds, counted = time.process_time() - began, read() - before
    callgrind.stop()
    print(json.dumps([seconds, counted]), flush=True)
    os._exit(0)


def main() -> int:
    valgrind, ours = find_valgrind(), valgrind_counter()
    variables = pinned_variables(Settings()) | {"PYTHONHASHSEED": "1"} | ours.variables
    results: dict[str, tuple[float, int]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        switch, dump = f"{scratch}/switch.so", f"{scratch}/callgrind"
        build = [find_compiler(), "-shared", "-fPIC", f"-I{valgrind.include}", "-xc", "-"]
        subprocess.run([*build, "-o", switch], input=SWITCH, text=True, check=True)
        stock = ["env", "-u", "VALGRIND_LIB", str(valgrind.launcher), "-q"]
        region_only = ["--tool=callgrind", "--instr-atstart=no", f"--callgrind-out-file={dump}"]
        for name, launcher in {
            "No counter": [],
            "`valgrind --tool=none`": [*stock, "--tool=none"],
            "Our tool": ours.launcher,
            "Callgrind, region only": [*stock, *region_only],
        }.items():
            print(name, file=sys.stderr)
            program = [sys.executable, __file__, ours.spec["library"], switch, scratch]
            answer = subprocess.check_output([*launcher, *program], env=variables)
            results[name] = tuple(json.loads(answer.splitlines()[-1]))
        totals = re.findall(r"^totals: (\d+)", Path(f"{dump}.1").read_text(), re.MULTILINE)
    slow, theirs = results["Callgrind, region only"][0], int(totals[0])
    results["Callgrind, region only"] = slow, theirs
    fast, counted = results["Our tool"]
    rows = [
        [name, f"{s:.1f}", f"{s / fast:.2f}", count(n or None)] for name, (s, n) in results.items()
    ]
    print(f"{BENCHMARK[1]}, {ours.name}\n")
    print(table(["Run", "CPU seconds", "Over our tool", "Instructions"], rows))
    print(f"\nThe counts differ by {abs(counted / theirs - 1):.2%}.")
    return int(slow < SPEED_UP * fast or abs(counted / theirs - 1) > AGREEMENT)


if __name__ == "__main__":
    if sys.argv[1:]:
        compile_once(*sys.argv[1:])
    sys.exit(main())
