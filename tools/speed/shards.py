"""How the split by cost hints compares with the best one for the costs that were measured."""

from collections.abc import Mapping, Sequence

from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark, shard_of


def longest(benchmarks: Sequence[BenchmarkInfo], costs: Mapping[str, float], shards: int) -> float:
    selected = [SelectedBenchmark(benchmark) for benchmark in benchmarks]
    slices = (shard_of(selected, shard, shards) for shard in range(1, shards + 1))
    return max(sum(costs[item.name] for item in shard) for shard in slices)


def best_longest(costs: Mapping[str, float], shards: int) -> float:
    """Return the longest shard of the best split, trying every split that could be better."""
    slowest_first = sorted(costs.values(), reverse=True)
    best = sum(slowest_first)

    def place(at: int, loads: tuple[float, ...]) -> None:
        nonlocal best
        if at == len(slowest_first):
            best = max(loads)
            return
        for load in sorted(set(loads)):
            shard = loads.index(load)
            after = (*loads[:shard], load + slowest_first[at], *loads[shard + 1 :])
            if max(after) < best:
                place(at + 1, after)

    place(0, (0.0,) * shards)
    return best
