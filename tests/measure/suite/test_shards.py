"""How a suite is split, which every shard works out by itself."""

from hypothesis import given
from hypothesis import strategies as st

from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark, shard_of


def split(infos, shards):
    benchmarks = [SelectedBenchmark(info) for info in infos]
    return [
        [benchmark.name for benchmark in shard_of(benchmarks, shard, shards)]
        for shard in range(1, shards + 1)
    ]


@given(st.lists(st.sampled_from([None, 5, 20, 170]), max_size=30), st.integers(1, 6), st.data())
def test_each_benchmark_is_in_one_shard_whatever_order_it_was_found_in(costs, shards, data):
    infos = [BenchmarkInfo(f"b{index}", "suite.py", cost=cost) for index, cost in enumerate(costs)]
    slices = split(infos, shards)
    assert sorted(name for names in slices for name in names) == sorted(info.name for info in infos)
    assert split(data.draw(st.permutations(infos)), shards) == slices


def test_the_split_follows_cost_and_a_skipped_benchmark_weighs_nothing():
    infos = [BenchmarkInfo(name, "suite.py", cost=10) for name in "abcd"]
    infos += [BenchmarkInfo("slow", "suite.py", cost=40)]
    infos += [BenchmarkInfo("gpu", "suite.py", cost=300, skipped="No GPU.")]
    assert split(infos, 2) == [["slow", "gpu"], ["a", "b", "c", "d"]]
