"""One sample of the partitioner benchmark, by the product's own path, under each tool."""

import contextlib
import functools
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from drcompile.cli.output import print_err
from drcompile.config import Settings
from drcompile.git.checkout import empty_repository
from drcompile.measure.counter.choose import NO_COUNTER, Counter, valgrind_counter
from drcompile.measure.progress import Progress
from drcompile.measure.single_tree import Tree, open_tree
from drcompile.measure.workers.client import ForkServers
from drcompile.render.numbers import count
from drcompile.worker.protocol import BenchmarkOptions, SampleRequest
from tools.speed.baselines.stock_tools import callgrind, callgrind_total, no_tool
from tools.speed.finding import Finding, at_most, duration, faster

BENCHMARK = "aotdispatcher_partitioner_cpu"
AGREEMENT = 0.005
# Taking turns, and mirrored, so that a machine that slows down or speeds up favours none.
_HALF = ("none", "ours", "callgrind", "ours", "none")
# A native sample is so short that a moment's slowness can double it, so there are many.
TURNS = tuple(turn for tool in (*_HALF, *reversed(_HALF)) for turn in (tool, "native"))
_PATIENCE = 3600


@functools.cache
def measured() -> tuple[dict[str, float], int, int]:
    """The seconds under each tool, our count and Callgrind's."""
    with (
        tempfile.TemporaryDirectory(prefix="drcompile-bench-") as scratch,
        empty_repository() as repo,
        open_tree(repo, None, Settings(), [BENCHMARK], Progress()) as tree,
    ):
        counters = {"native": NO_COUNTER, "none": no_tool(), "ours": valgrind_counter()}
        seconds, counted = _take_turns(tree, counters | {"callgrind": callgrind(Path(scratch))})
        return seconds, counted, callgrind_total(Path(scratch)) // TURNS.count("callgrind")


def findings() -> Iterator[Finding]:
    seconds, counted, theirs = measured()
    ours, native, apart = seconds["ours"], seconds["native"], abs(counted / theirs - 1)
    yield faster("One sample, beside Callgrind", ours, seconds["callgrind"], 6)
    yield at_most("The same, beside `valgrind --tool=none`", ours, seconds["none"], 1.1)
    yield Finding(
        "The same, beside no counter", duration(ours), duration(native), f"{ours / native:.1f}×"
    )
    counts, target = (count(counted), count(theirs)), f"{AGREEMENT:.1%} at most"
    yield Finding(
        "Its count, beside Callgrind's", *counts, f"{apart:.2%} apart", target, apart <= AGREEMENT
    )


def _take_turns(tree: Tree, counters: Mapping[str, Counter]) -> tuple[dict[str, float], int]:
    """The mean time of a sample under each, and the mean of our counts."""
    side, (benchmark,) = tree.side, tree.benchmarks
    variables = {"PYTHONHASHSEED": "1", "CUDA_VISIBLE_DEVICES": ""}
    options = BenchmarkOptions(
        cold=False, profiled=False, allocator=None, allocator_seed=0, purpose="count"
    )
    seconds, counts = defaultdict(list), []
    with ForkServers() as servers, contextlib.ExitStack() as stack:
        started = {n: servers.start(side, c, variables, torch=True) for n, c in counters.items()}
        processes = {
            name: stack.enter_context(
                server.start_benchmark(benchmark.file, benchmark.name, _PATIENCE, options=options)
            )
            for name, server in started.items()
        }
        for seed, name in enumerate(TURNS):
            request: SampleRequest = {
                "counter": counters[name].spec,
                "seed": seed,
                "filled": None,
                "size": None,
                "explain": [],
                "timeout": _PATIENCE,
                "folder": str(side.sandboxes.scratch_path()),
                "fork": True,
                "profile": None,
            }
            began = time.perf_counter()
            result = processes[name].sample(request, _PATIENCE)
            seconds[name].append(time.perf_counter() - began)
            counts += [result["count"]] if name == "ours" else []
            print_err(f"{name}: {duration(seconds[name][-1])}")
    means = {name: statistics.fmean(each) for name, each in seconds.items()}
    return means, sum(counts) // len(counts)
