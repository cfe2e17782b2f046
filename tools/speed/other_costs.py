"""The time that measuring the other costs adds to a pull request."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.speed import reach, small_library
from tools.speed.baselines import released
from tools.speed.baselines.released import PRESENT, Run
from tools.speed.finding import Finding, at_most, unless

WITHOUT_COSTS = "475c392"
"""The last commit that measures only instructions."""
_MOST = 1.15
# One for each part of the compiler.
_ROWS = (
    *("add_loop_eager_dynamic", "aotdispatcher_partitioner_cpu2", "symint_sum"),
    *("basic_modules_ListOfLinears_eager", "basic_modules_ListOfLinears_inductor"),
)


def findings() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch:
        folder = Path(scratch)
        earlier = released.check_out(folder, WITHOUT_COSTS)
        library, torch = small_library.make_repository(folder), reach.make_repository(folder)
        slower = small_library.SLOWER, "-k", small_library.ENCODER
        harmless = "reaches-all", *(f"-k{name}" for name in _ROWS)
        for what, repo, arguments in (
            ("A change that neither of two small transformers runs", library, ["unreached"]),
            ("A regression in one, with its cause", library, slower),
            ("The same with `--no-count`", library, [*slower, "--no-count"]),
            (f"A harmless change to torch that reaches {len(_ROWS)} rows", torch, harmless),
        ):
            ours, theirs = _side_by_side((PRESENT, earlier), repo, arguments)
            yield from unless(ours.verdicts == theirs.verdicts, f"{what}: the verdicts agree")
            yield at_most(what, ours.seconds, theirs.seconds, _MOST)


def _side_by_side(trees: Sequence[Path], repo: Path, arguments: Sequence[str]) -> list[Run]:
    """Run each version on a core of its own. Taking turns would look like waiting to the probe."""

    def run(tree: Path, core: int) -> Run:
        os.sched_setaffinity(0, {core})  # For this thread, and the processes that it starts.
        return released.compare(tree, repo, arguments, time.monotonic)

    cores = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(len(trees)) as pool:
        return list(pool.map(run, trees, (cores[0], cores[-1])))
