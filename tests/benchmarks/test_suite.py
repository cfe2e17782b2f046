"""The built-in suite runs, and each benchmark does the work that its name promises."""

import functools
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from drcompile.pytorch_compat.csv_files import read_expected
from drcompile.resources import shipped
from drcompile.worker.collect import loader
from drcompile.worker.collect.decorator import COMPILE_TIME, GUARDS
from drcompile.worker.sampling import sample
from drcompile.worker.sampling.counter import Meter
from tests.support.torch_process import with_torch

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PYTORCH = ROOT / "../shared/data/pytorch/expected_results.d9c00e0.csv"
SHAPES = itertools.product(("inference", "training"), ("nosubclass", "subclass"))
GPU = [
    "add_loop_inductor_dynamic_gpu",
    "add_loop_inductor_gpu",
    "basic_modules_ListOfLinears_inductor_gpu",
    "basic_modules_ListOfLinears_inductor_gpu_force_shape_pad",
    "mm_loop_inductor_dynamic_gpu",
    "mm_loop_inductor_gpu",
]
ONE_GRAPH = {"graphs": 1, "graph_breaks": 0, "recompiles": 0, "hits": 0}
WORK = {
    **{f"aotdispatcher_{mode}_{kind}_cpu": {} for mode, kind in SHAPES},
    **{name: {} for name in GPU},
    "add_loop_eager": {},
    "add_loop_eager_dynamic": {},
    "add_loop_inductor": {},
    "aotdispatcher_partitioner_cpu": {},
    "aotdispatcher_partitioner_cpu2": {},
    "basic_InlineMod_eager": {},
    "basic_NestedModule_eager": {},
    "basic_modules_ListOfLinears_eager": {},
    "basic_modules_ListOfLinears_inductor": {},
    "dynamic_shape_recompile": {"recompiles": 1},
    "float_args": {"graphs": 2, "recompiles": 1},
    "guards_transformer_dynamic": {},
    "guards_transformer_static": {},
    "many_graph_breaks": {"graphs": 13, "graph_breaks": 12},
    "sum_floordiv_regression": {},
    "symint_sum": {"hits": 1},
    "symint_sum_loop": {"hits": 1},
    "transformer_block_training": {"backward": True},
    "update_hint_regression": {"hits": 1},
    "warm_cache_compile": {"hits": 1},
}


@functools.cache
def suite():
    files = sorted(shipped("benchmarks").glob("*.py"))
    return {benchmark.name: benchmark for file in files for benchmark in loader.load(str(file))}


def describe():
    return {
        name: (benchmark.metric, loader.skip_reason(benchmark))
        for name, benchmark in suite().items()
    }


def work_of_warm_up(name):
    """Run the warm-up, which is the same code on a smaller model. The CPU replaces a GPU."""
    import torch

    from drcompile.worker import torch_adapter

    benchmark, counters = suite()[name], torch._dynamo.utils.counters
    with torch._dynamo.config.patch(capture_scalar_outputs=False):
        call = benchmark.warm_up(**({"device": "cpu"} if benchmark.requires else {}))
        counters.clear()
        result = sample.observe(benchmark.metric, call, Meter(None))
    return result["work"] | {
        "hits": counters["inductor"]["fxgraph_cache_hit"],
        "backward": torch_adapter.BACKWARD_HOOK in result["used_hooks"],
    }


@pytest.fixture(scope="module")
def described():
    return with_torch(describe)


def test_the_suite_has_these_names_and_skips_only_the_gpu_ones(described):
    assert described.keys() == {*WORK, "import_torch_dynamo"}
    skipped = {name: reason for name, (_, reason) in described.items() if reason}
    assert skipped == dict.fromkeys(GPU, "It needs a CUDA GPU, and torch finds none here.")
    assert described["guards_transformer_static"][0] == GUARDS


@pytest.mark.skipif(not PYTORCH.exists(), reason="PyTorch's published counts are not here")
def test_the_suite_has_all_of_pytorchs_compile_time_benchmarks(described):
    rows = read_expected(PYTORCH.read_bytes(), PYTORCH.name)
    theirs = {key for key in rows if key[1] == COMPILE_TIME}
    assert len(theirs) == 23
    assert theirs <= {(name, metric) for name, (metric, _) in described.items()}


@pytest.mark.parametrize("name", sorted(WORK))
@pytest.mark.long
def test_each_benchmark_does_the_expected_work(name):
    wanted = ONE_GRAPH | {"backward": False} | WORK[name]
    work = with_torch(work_of_warm_up, name)
    assert {kind: work[kind] for kind in wanted} == wanted


def sample_after_warm_up(name, folder, arguments):
    import torch

    benchmark, counters = suite()[name], torch._dynamo.utils.counters

    def lookups():
        found = counters.pop("inductor", {})
        return {kind: n for kind in ("miss", "hit") if (n := found.get(f"fxgraph_cache_{kind}"))}

    with torch._dynamo.config.patch(capture_scalar_outputs=False):
        steps = sample.warm_up(benchmark, f"{folder}/warm-up", lambda: None)
        sample.run(benchmark, steps, benchmark.warm_up)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/sample"
        counters.clear()
        call = benchmark.set_up(**arguments)
        in_set_up = lookups()
        call()
    shutil.rmtree(f"{folder}/warm-up")
    return in_set_up, lookups()


def test_a_sample_hits_the_cache_that_its_warm_up_filled(tmp_path):
    lookups = with_torch(sample_after_warm_up, "update_hint_regression", str(tmp_path), {})
    assert lookups == ({}, {"hit": 1})


def test_a_smaller_size_fills_the_cache_in_its_set_up_and_hits_it_too(tmp_path):
    arguments = {"pieces": 5}
    lookups = with_torch(sample_after_warm_up, "update_hint_regression", str(tmp_path), arguments)
    assert lookups == ({"miss": 1}, {"hit": 1})


def unscaled():
    return {name for name, benchmark in suite().items() if not benchmark.scale}


def test_only_benchmarks_of_a_fixed_size_have_no_scale():
    assert with_torch(unscaled) == {
        "aotdispatcher_partitioner_cpu2",
        "float_args",
        "import_torch_dynamo",
        "many_graph_breaks",
        "transformer_block_training",
    }


def nodes_by_size(name):
    from drcompile.worker import torch_adapter

    benchmark, nodes = suite()[name], []
    for size in (1, 2, 4):
        torch_adapter.reset()
        call = benchmark.warm_up(**{benchmark.scale: size})
        nodes.append(sample.observe(benchmark.metric, call, Meter(None))["work"]["graph_nodes"])
    return nodes


def test_the_tree_of_modules_grows_in_proportion_to_its_size():
    one, two, four = with_torch(nodes_by_size, "basic_NestedModule_eager")
    assert four - two == 2 * (two - one) > 0


def test_the_import_benchmark_starts_with_nothing_imported():
    script = f"""if True:
        import sys
        from drcompile.worker.collect import loader
        (benchmark,) = loader.load({str(shipped("benchmarks") / "imports.py")!r})
        call = benchmark.set_up()
        print(benchmark.warm_up, "torch" in sys.modules)
        call()
        print("torch._dynamo" in sys.modules)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["None", "False", "True"]


def test_the_manual_names_every_benchmark(described):
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/internals/builtin-suite.md").read_text()))
    assert described.keys() - named == set()


def test_the_ratio_table_holds_what_both_files_have(tmp_path):
    ours, theirs = tmp_path / "ours.csv", tmp_path / "theirs.csv"
    ours.write_text("a,m,1100000000\nonly_ours,m,5\n")
    theirs.write_text("a,m,1000000000,0.1\n\n\n\nonly_theirs,m,5,0.1\n")
    command = [sys.executable, ROOT / "tools/ratios.py", ours, theirs]
    rows = [
        line for line in subprocess.check_output(command, text=True).splitlines() if "`" in line
    ]
    assert rows == ["| `a` | 1.100 G | 1.000 G | 1.100 |"]
