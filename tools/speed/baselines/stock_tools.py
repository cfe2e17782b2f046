"""Valgrind's own tools, dressed as counters so that they can stand in for ours."""

import re
import subprocess
from pathlib import Path

from drcompile.measure.counter.choose import NO_COUNTER, Counter, valgrind_counter
from drcompile.measure.counter.native_build import find_compiler
from drcompile.measure.counter.valgrind import find_valgrind
from drcompile.worker.protocol import CounterSpec

# A meter reads its counter once as a region starts, and once as it ends.
_SWITCH = """
#include "callgrind.h"
unsigned long long drcompile_count(void) {
  static int on;
  if ((on = !on)) {
    CALLGRIND_START_INSTRUMENTATION;
  } else {
    CALLGRIND_DUMP_STATS;
    CALLGRIND_STOP_INSTRUMENTATION;
  }
  return 0;
}
"""


def no_tool() -> Counter:
    return _stock("none", NO_COUNTER.spec)


def callgrind(folder: Path) -> Counter:
    """Return a counter that runs Callgrind on the measured region, writing to `folder`."""
    library = str(folder / "switch.so")
    build = [find_compiler(), "-shared", "-fPIC", f"-I{find_valgrind().include}", "-xc", "-"]
    subprocess.run([*build, "-o", library], input=_SWITCH, text=True, check=True)
    options = "--instr-atstart=no", f"--callgrind-out-file={folder}/callgrind.%p"
    return _stock("callgrind", {"kind": "valgrind", "library": library}, *options)


def callgrind_total(folder: Path) -> int:
    dumps = (file.read_bytes() for file in folder.glob("callgrind.*.*"))
    return sum(int(total) for dump in dumps for total in re.findall(rb"\ntotals: (\d+)", dump))


def _stock(tool: str, spec: CounterSpec, *options: str) -> Counter:
    """Return a counter for one of Valgrind's own tools, with the variables that ours uses."""
    variables = valgrind_counter().variables
    del variables["VALGRIND_LIB"]
    launcher = str(find_valgrind().launcher), "-q", f"--tool={tool}", *options
    return Counter(tool, spec, launcher, variables)
