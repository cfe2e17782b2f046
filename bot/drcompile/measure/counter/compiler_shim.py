"""Keeping Inductor's kernels to the instructions that Valgrind has, on any version of torch."""

import os
import shlex
import shutil
import threading

from drcompile.measure.counter.choose import Counter
from drcompile.measure.environment.side import Side

_SCRIPT = """\
#!/bin/sh
for word do
  shift
  case $word in -march=native | -mcpu=native) word=-march={march} ;; esac
  set -- "$@" "$word"
done
exec {compiler} "$@"
"""
_lock = threading.Lock()


def portable_compiler(side: Side, counter: Counter) -> dict[str, str]:
    """Variables that name a C++ compiler wrapper, which replaces `-march=native`.

    Valgrind has neither AVX-512 nor SVE, and before 2.13 torch has no setting to avoid them.
    """
    compiler = shutil.which(side.variables.get("CXX", "g++"), path=side.variables.get("PATH"))
    if counter.march is None or compiler is None:
        return {}
    # Inductor tells compilers apart by name.
    shim = side.folder / "compiler" / os.path.basename(compiler)
    with _lock:
        if not shim.exists():
            shim.parent.mkdir(exist_ok=True)
            shim.write_text(_SCRIPT.format(march=counter.march, compiler=shlex.quote(compiler)))
            shim.chmod(0o755)
    return {"CXX": str(shim)}
