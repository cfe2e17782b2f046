"""Byte-compiling the checkouts natively. Left to the import, it would run under the counter."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from drcompile.measure.counters import WORKER
from drcompile.measure.machine import cores
from drcompile.measure.side import Side


def byte_compile(sides: Sequence[Side], leave: Collection[str]) -> None:
    """A file that is the same on both sides is compiled once."""
    copies: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    runner = {side.python.version: side for side in sides}
    for side in sides:
        packages = {name for name, path in side.modules.items() if path.endswith("__init__.py")}
        for name, path in side.modules.items():
            # Other folders hold tests and scripts, which can be many and are not imported.
            if path not in leave and ("." not in name or name.partition(".")[0] in packages):
                copies[side.python.version][side.files[path]].append(str(side.tree / path))

    def compile_share(side: Side, share: list[list[str]]) -> None:
        command = [side.python.executable, "-S", WORKER, "bytecode"]
        data = json.dumps(share).encode()
        subprocess.run(command, input=data, env=side.variables, capture_output=True, check=False)

    with ThreadPoolExecutor(cores()) as pool:
        for version, by_content in copies.items():
            groups = list(by_content.values())
            shares = min(cores(), 1 + len(groups) // 100)
            for start in range(shares):
                pool.submit(compile_share, runner[version], groups[start::shares])
