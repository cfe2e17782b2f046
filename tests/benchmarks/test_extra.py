"""`builtin:extra` runs, and each benchmark does the work that its name promises."""

import functools
import re
from pathlib import Path

import pytest

from drcompile.pytorch_compat.csv_files import read_expected
from drcompile.resources import shipped
from drcompile.worker.collect import loader
from drcompile.worker.collect.decorator import COMPILE_TIME, GUARDS, WHOLE_CALL
from drcompile.worker.sampling import sample
from drcompile.worker.sampling.counter import Meter
from tests.support.torch_process import with_torch

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PYTORCH = ROOT / "../shared/data/pytorch/expected_results.d9c00e0.csv"
EXPORT = "unbind_split_flip_cat_iter4_batch128"
MODES = ("", "_inference_mode", "_requires_grad", "_requires_grad_backward")
GPU = [
    "autograd_function_apply_13_in_2_out_no_save",
    *(f"dtensor_dispatch_{op}" for op in ("add_backward", "collectives", "inplace", "random")),
    *(f"runtime_overhead_inductor{mode}{end}" for mode in MODES for end in ("", "_dynamic")),
]
CALLS = [
    *GPU,
    "disable_dynamo_overhead",
    "disable_overhead",
    *(f"dtensor_dispatch_{op}" for op in ("custom_handler", "detach", "to_from_local", "view")),
    "runtime_overhead_eager_cpu",
]
COMPILES = {
    "basic_DeepNestedModule_depth40_eager": COMPILE_TIME,
    "cold_first_compile": COMPILE_TIME,
    "diffusion_dit_full_inductor": COMPILE_TIME,
    "diffusion_dit_hierarchical_dynamic": COMPILE_TIME,
    "diffusion_dit_hierarchical_inductor": COMPILE_TIME,
    "diffusion_dit_regional_inductor": COMPILE_TIME,
    "nn_module_guard_eval": GUARDS,
    "nn_module_guard_eval_dynamic": GUARDS,
    "warm_restart": COMPILE_TIME,
}


@functools.cache
def suite():
    files = sorted(shipped("benchmarks").glob("extra/*.py"))
    return {benchmark.name: benchmark for file in files for benchmark in loader.load(str(file))}


def describe():
    fields = ("metric", "requires", "scale", "cold", "restart")
    return {name: {key: getattr(each, key) for key in fields} for name, each in suite().items()}


@pytest.fixture(scope="module")
def described():
    return with_torch(describe)


def test_the_suite_has_these_benchmarks(described):
    def having(field):
        return {name for name, fields in described.items() if fields[field]}

    metrics = {name: fields["metric"] for name, fields in described.items()}
    assert metrics == dict.fromkeys([*CALLS, EXPORT], WHOLE_CALL) | COMPILES
    assert having("requires") == set(GPU)
    assert (having("cold"), having("restart")) == ({"cold_first_compile"}, {"warm_restart"})
    assert having("scale") == {*COMPILES, EXPORT} - {"cold_first_compile", "warm_restart"}


@pytest.mark.skipif(not PYTORCH.exists(), reason="PyTorch's published counts are not here")
def test_the_suite_has_the_rest_of_pytorchs_gated_benchmarks(described):
    theirs = {key for key in read_expected(PYTORCH.read_bytes(), "") if key[1] != COMPILE_TIME}
    assert len(theirs) == 8
    assert theirs <= {(name, fields["metric"]) for name, fields in described.items()}


def test_the_manual_names_every_benchmark(described):
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/internals/builtin-suite.md").read_text()))
    assert described.keys() - named == set()


def work_of(name):
    """Run the warm-up if there is one, which may be smaller. The CPU replaces a GPU."""
    import torch

    benchmark = suite()[name]
    set_up = benchmark.warm_up or benchmark.set_up
    call = set_up(**({"device": "cpu"} if benchmark.requires else {}))
    work = sample.observe(benchmark.metric, call, Meter(None))["work"]
    if torch.distributed.is_initialized():  # Other tests share this process.
        torch.distributed.destroy_process_group()
        set_up.func.__globals__["mesh_of"].cache_clear()
    return work


@pytest.mark.parametrize("name", CALLS)
def test_a_counted_call_compiles_nothing(name):
    work = with_torch(work_of, name)
    assert (work["graphs"], work["recompiles"]) == (0, 0)


@pytest.mark.parametrize("name", COMPILES)
def test_each_model_is_one_graph(name):
    """Two blocks share the regional graph, and two image sizes share the dynamic one."""
    work = with_torch(work_of, name)
    assert (work["graphs"], work["graph_breaks"], work["recompiles"]) == (1, 0, 0)
    if "hierarchical" in name:
        assert work["graph_nodes"] < 40, "The blocks were inlined, and are not regions."


def export_and_run():
    import torch
    from torch.fx import config

    program = suite()[EXPORT].set_up(batches=1, rows=2)()
    ((values, lengths),) = batches = program.example_inputs[0][0]
    (result,) = program.module()(batches)
    expected = torch.cat([row.flip(0) for row in values.split(lengths.tolist())])
    unknown_sizes = len(program.range_constraints)
    return torch.equal(result, expected), unknown_sizes, config.do_not_emit_stack_traces


def test_the_export_keeps_sizes_unknown_and_restores_its_settings():
    correct, unknown_sizes, still_set = with_torch(export_and_run)
    assert (correct, still_set) == (True, False)
    assert unknown_sizes >= 2
