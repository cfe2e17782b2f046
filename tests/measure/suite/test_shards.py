"""How a suite is split, which every shard works out by itself."""

from hypothesis import given
from hypothesis import strategies as st

from drcompile.measure.suite.collect import BenchmarkInfo
from drcompile.measure.suite.selection import SelectedBenchmark, shard_of


def split(entries, shards):
    lineup = [SelectedBenchmark(entry) for entry in entries]
    return [
        [each.entry.name for each in shard_of(lineup, shard, shards)]
        for shard in range(1, shards + 1)
    ]


@given(st.lists(st.sampled_from([None, 5, 20, 170]), max_size=30), st.integers(1, 6), st.data())
def test_each_benchmark_is_in_one_shard_whatever_order_it_was_found_in(costs, shards, data):
    entries = [BenchmarkInfo(f"b{at}", "suite.py", cost=cost) for at, cost in enumerate(costs)]
    slices = split(entries, shards)
    assert sorted(name for mine in slices for name in mine) == sorted(e.name for e in entries)
    assert split(data.draw(st.permutations(entries)), shards) == slices


def test_the_split_follows_cost_and_a_skipped_benchmark_weighs_nothing():
    entries = [BenchmarkInfo(name, "suite.py", cost=10) for name in "abcd"]
    entries += [BenchmarkInfo("dear", "suite.py", cost=40)]
    entries += [BenchmarkInfo("gpu", "suite.py", cost=300, skipped="No GPU.")]
    assert split(entries, 2) == [["dear", "gpu"], ["a", "b", "c", "d"]]
