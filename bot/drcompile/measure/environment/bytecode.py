"""Byte-compiling the checkouts in advance. Otherwise imports would do it, under the counter."""

import hashlib
import json
import logging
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

logger = logging.getLogger(__name__)


def python_files(side: Side) -> Iterator[Path]:
    """Yield every Python file in the side's checkout, and those that `setup` generated."""
    for top in (side.tree, side.folder / "tmp"):
        for parent, folders, names in os.walk(top):
            if "pyvenv.cfg" in names:  # A build tool's own environment.
                folders.clear()
            folders[:] = [name for name in folders if name != ".git"]
            yield from (Path(parent, name) for name in names if name.endswith(".py"))


def byte_compile(files: Mapping[Side, Iterable[Path]]) -> None:
    """Byte-compile the Python files among these. Identical files are compiled only once."""
    copies: dict[str, dict[bytes, list[str]]] = defaultdict(lambda: defaultdict(list))
    side_by_version = {side.python.version: side for side in files}
    for side, paths in files.items():
        for file in paths:
            if file.suffix == ".py" and file.is_file():
                content = hashlib.sha256(file.read_bytes()).digest()
                copies[side.python.version][content].append(str(file))
    with ThreadPoolExecutor(cores()) as pool:
        futures = []
        for version, by_content in copies.items():
            groups = list(by_content.values())
            batches = min(cores(), 1 + len(groups) // 100)
            futures += [
                pool.submit(_compile, side_by_version[version], groups[start::batches])
                for start in range(batches)
            ]
        for future in futures:
            future.result()


def _compile(side: Side, groups: list[list[str]]) -> None:
    command = [side.python.executable, "-S", WORKER, "compile_bytecode"]
    data = json.dumps(groups).encode()
    done = subprocess.run(command, input=data, env=side.variables, capture_output=True)
    if done.returncode:
        stderr = done.stderr.decode(errors="replace").strip()
        logger.debug("%s exited with status %d: %r", command, done.returncode, stderr)
        last_line = stderr.rpartition("\n")[2]
        raise UserError(
            f"Byte-compiling {side.name} stopped with status {done.returncode}: {last_line}\n"
            "Check the disk and the memory, and try again."
        )
