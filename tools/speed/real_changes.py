"""Real changes to torch: single files of another release, and the benchmarks each reaches."""

import os
import random
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from drcompile.config import Settings
from drcompile.measure.counter.choose import valgrind_counter
from drcompile.measure.environment.side import Side
from drcompile.measure.progress import Progress
from drcompile.measure.reach.traces import TraceReader
from drcompile.measure.sampling.tasks import SampleTask
from drcompile.measure.sampling.workers import WorkerOptions, Workers, new_hash_seed
from drcompile.measure.single_tree import Tree, open_tree
from drcompile.measure.workers.client import ForkServers
from drcompile.reach.decide import Changes
from drcompile.reach.source_diff import diff_source
from drcompile.worker.protocol import SampleResult

VARIABLE, CHANGES = "OTHER_TORCH", 30
_COMPILER = ("_dynamo", "_functorch", "_inductor", "_subclasses", "fx")
_IMPORTS = "import importlib, sys, torch._inductor.compile_fx; importlib.import_module(sys.argv[1])"


def other_torch() -> Path:
    folder = Path(os.environ.get(VARIABLE, ""))
    if not (folder / "_dynamo").is_dir():
        sys.exit(f"Set {VARIABLE} to the `torch` folder of another release's wheel.")
    return folder


def draw(repo: Path, settings: Settings, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Draw changed files that still import. For each, give the benchmarks that it reaches, and why.

    The benchmarks are probed once, without any of the changes. So this misses what only the changed
    side would show.
    """
    with open_tree(repo, "main", settings, names, Progress()) as tree:
        importing = (
            file for file in _changed_files(repo, other_torch()) if _imports(tree.side, file)
        )
        files = [file for _, file in zip(range(CHANGES), importing, strict=False)]
        # The probed tree is called head, so the other release takes the place of the merge base.
        sources = {
            file: diff_source(new_source(file), (repo / file).read_bytes()) for file in files
        }
        changes = {file: Changes({f"tree/{file}": source}) for file, source in sources.items()}
        return _reached(tree, settings, changes)


def new_source(file: str) -> bytes:
    return (other_torch().parent / file).read_bytes()


def _changed_files(repo: Path, other: Path) -> Iterator[str]:
    paths = sorted(path for part in _COMPILER for path in (other / part).rglob("*.py"))
    random.Random(0).shuffle(paths)
    for path in paths:
        ours = repo / "torch" / path.relative_to(other)
        if ours.is_file() and ours.read_bytes() != path.read_bytes():
            yield str(ours.relative_to(repo))


def _imports(side: Side, file: str) -> bool:
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    original = (side.tree / file).read_bytes()
    (side.tree / file).write_bytes(new_source(file))
    for cached in (side.tree / file).parent.glob(f"__pycache__/{Path(file).stem}.*"):
        cached.unlink()
    command = [side.python.executable, "-B", "-c", _IMPORTS, module]
    done = subprocess.run(command, cwd=side.tree, env=side.variables, capture_output=True)
    (side.tree / file).write_bytes(original)
    return done.returncode == 0


def _reached(
    tree: Tree, settings: Settings, changes: Mapping[str, Changes]
) -> dict[str, dict[str, str]]:
    side = tree.side
    readers = {file: TraceReader(side, each, emulated=True) for file, each in changes.items()}
    together = Changes({k: v for each in changes.values() for k, v in each.sources.items()})
    options = WorkerOptions(
        valgrind_counter().switched_off(),
        settings.timeout,
        {side.name: new_hash_seed()},
        probes={side.name: TraceReader(side, together, emulated=True).options},
    )
    reached: dict[str, dict[str, str]] = {file: {} for file in changes}
    with ForkServers() as servers:

        def probe(task: SampleTask, results: Iterator[SampleResult]) -> None:
            for result in results:
                for file, reader in readers.items():
                    if reason := reader.read(result["trace"], result["modules"]).reason:
                        reached[file][task.benchmark.name] = reason

        Workers(servers, options).run(probe, [SampleTask(info, side) for info in tree.benchmarks])
    return reached
