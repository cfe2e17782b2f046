"""Byte-compiling the checkouts natively. Left to the import, it would run under the counter."""

import hashlib
import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from drcompile.errors import UserError
from drcompile.measure.environment.side import Side
from drcompile.measure.machine import cores
from drcompile.resources import WORKER


def files_of(side: Side) -> Iterator[Path]:
    """All that the side could load from its checkout, or from what `setup` generated."""
    for top in (side.tree, side.folder / "tmp"):
        for parent, folders, names in os.walk(top):
            if "pyvenv.cfg" in names:  # A build tool's own environment.
                folders.clear()
            folders[:] = [name for name in folders if name != ".git"]
            yield from (Path(parent, name) for name in names if name.endswith(".py"))


def byte_compile(files: Mapping[Side, Iterable[Path]]) -> None:
    """Compile the Python among these files. One that is the same on both sides is compiled once."""
    copies: dict[str, dict[bytes, list[str]]] = defaultdict(lambda: defaultdict(list))
    runner = {side.python.version: side for side in files}
    for side, own in files.items():
        for file in own:
            if file.suffix == ".py" and file.is_file():
                content = hashlib.sha256(file.read_bytes()).digest()
                copies[side.python.version][content].append(str(file))
    with ThreadPoolExecutor(cores()) as pool:
        futures = []
        for version, by_content in copies.items():
            groups = list(by_content.values())
            shares = min(cores(), 1 + len(groups) // 100)
            futures += [
                pool.submit(_compile, runner[version], groups[start::shares])
                for start in range(shares)
            ]
        for future in futures:
            future.result()


def _compile(side: Side, groups: list[list[str]]) -> None:
    command = [side.python.executable, "-S", WORKER, "compile_bytecode"]
    data = json.dumps(groups).encode()
    done = subprocess.run(command, input=data, env=side.variables, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(
            f"Byte-compiling {side.name} stopped with status {done.returncode}: {said}\n"
            "Check the disk and the memory, and try again."
        )
