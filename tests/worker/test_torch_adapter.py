"""Real torch, on a counter that only the test moves: each kind of work has a digit of its own."""

from contextlib import ExitStack, nullcontext
from unittest import mock

import pytest

from drcompile.worker.collect.decorator import COMPILE_TIME, GUARDS, WHOLE_CALL, Benchmark
from drcompile.worker.errors import BenchmarkError, UnsupportedEnvironment
from drcompile.worker.sampling.counter import Meter
from drcompile.worker.sampling.sample import observe, run, warm_up
from tests.support.torch_process import with_torch

pytestmark = pytest.mark.slow

FORWARD, BACKWARD, EXPORT, GUARD, RUN = 1, 10, 100, 1_000, 1_000_000


class FakeCounter:
    total = 0

    def spend(self, amount):
        self.total += amount


def training(torch, counter):
    from functorch.compile import make_boxed_func
    from torch._dynamo.backends.common import aot_autograd

    def compiler(cost):
        def compile_graph(graph, inputs):
            counter.spend(cost)
            return make_boxed_func(lambda *args: counter.spend(RUN) or graph(*args))

        return compile_graph

    backend = aot_autograd(fw_compiler=compiler(FORWARD), bw_compiler=compiler(BACKWARD))
    model = torch.compile(lambda x: x.sin().sum(), backend=backend)
    return lambda: model(torch.ones(2, requires_grad=True)).backward()


def exporting(torch, counter):
    class Model(torch.nn.Module):
        def forward(self, x):
            counter.spend(EXPORT)
            return x + 1

    def call():
        torch.export.export(Model(), (torch.ones(2),), strict=False)
        counter.spend(RUN)

    return call


def strictly_exporting(torch, counter):
    @torch.compiler.assume_constant_result
    def amount():
        counter.spend(EXPORT)
        return 1

    class Model(torch.nn.Module):
        def forward(self, x):
            return x + amount()

    return lambda: torch.export.export(Model(), (torch.ones(2),), strict=True)


def two_frames(x):
    x = x + 1
    print(end="")
    return x * 2


def guarded(torch, counter, passes=lambda: True):
    """Each frame gets one more guard, whose cost is known."""
    from torch._dynamo import guards

    def guard(scope):
        counter.spend(GUARD)
        return passes()

    def add_guard(manager, *rest):
        manager.root.add_lambda_guard(guard, ["known cost"], None)

    def call():
        with mock.patch.object(guards, "guard_manager_testing_hook_fn", add_guard):
            torch.compile(two_frames, backend="eager")(torch.ones(2))

    return call


def failing_guard(torch, counter):
    return guarded(torch, counter, passes=lambda: counter.total > GUARD)


def recompiling(torch, counter):
    model = torch.compile(two_frames, backend="eager", dynamic=False)
    return lambda: (model(torch.ones(2)), model(torch.ones(3)))


def already_compiled(torch, counter):
    call = recompiling(torch, counter)
    call()
    return call


def counter_never_called(torch, counter):
    own, call = torch._dynamo.utils.CompileTimeInstructionCounter, recompiling(torch, counter)
    return mock.patch.object(own, "record", nullcontext)(call)


def count(scenario, metric=COMPILE_TIME, *lacking):
    import torch

    from drcompile.worker import torch_adapter

    counter = FakeCounter()
    call = scenario(torch, counter)
    with ExitStack() as stack:
        for name in lacking:
            gone = getattr(torch_adapter, name) + "_gone"
            stack.enter_context(mock.patch.object(torch_adapter, name, gone))
        return observe(metric, call, Meter(lambda: counter.total))


def test_a_lazy_backward_counts_and_running_the_model_does_not():
    result = with_torch(count, training)
    assert result["count"] == FORWARD + BACKWARD
    assert result["missing_hooks"] == []


def test_the_whole_call_includes_running_the_model():
    assert with_torch(count, training, WHOLE_CALL)["count"] == FORWARD + BACKWARD + 2 * RUN


@pytest.mark.parametrize("scenario", [exporting, strictly_exporting])
def test_export_counts_once(scenario):
    assert with_torch(count, scenario)["count"] == EXPORT


def test_guard_cost_is_one_passing_check_of_each_frame():
    result = with_torch(count, guarded, GUARDS)
    assert result["count"] == 2 * GUARD
    assert result["costs"]["guard_latency_us"]["amount"] > 0


def test_a_guard_that_fails_gives_no_count():
    with pytest.raises(BenchmarkError, match="A guard failed"):
        with_torch(count, failing_guard, GUARDS)


def test_graph_breaks_and_recompiles_are_counted_and_located():
    result = with_torch(count, recompiling)
    work = {"graphs": 4, "graph_breaks": 2, "recompiles": 2, "graph_nodes": 4}
    assert result["work"] == work | {"child_processes": 0}
    sites = {(site["kind"], site["stack"][-1][0], site["stack"][-1][2]) for site in result["sites"]}
    assert ("graph_breaks", __file__, 'print(end="")') in sites
    assert ("recompiles", __file__, "def two_frames(x):") in sites


@pytest.mark.parametrize("metric", [COMPILE_TIME, GUARDS])
def test_a_call_that_compiles_nothing_gives_no_count(metric):
    with pytest.raises(BenchmarkError, match="It compiled nothing"):
        with_torch(count, already_compiled, metric)


@pytest.mark.parametrize(
    ("metric", "hook", "named"),
    [
        (COMPILE_TIME, "FRAME_HOOK", "torch._dynamo.utils._instruction_counter"),
        (COMPILE_TIME, "FRAME_SWITCH", "torch._dynamo.config.record_compile_time"),
        (GUARDS, "GUARD_HOOK", "torch._dynamo.guards.profile_guard_manager"),
    ],
)
def test_a_missing_hook_that_the_metric_needs_is_named(metric, hook, named):
    with pytest.raises(UnsupportedEnvironment, match=f"lacks {named}"):
        with_torch(count, recompiling, metric, hook)


def test_a_hook_that_torch_has_but_never_calls_is_named():
    with pytest.raises(
        BenchmarkError, match=r"never called torch\._dynamo\.utils\._instruction_counter"
    ):
        with_torch(count, counter_never_called)


@pytest.mark.parametrize("scenario", [exporting, strictly_exporting])
def test_export_without_its_hook_is_an_error_and_not_zero(scenario):
    with pytest.raises(BenchmarkError, match=r"lacks torch\.export\._trace\._export"):
        with_torch(count, scenario, COMPILE_TIME, "EXPORT_HOOK")


@pytest.mark.parametrize("hook", ["BACKWARD_HOOK", "BACKWARD_SIGNAL"])
def test_a_backward_that_cannot_be_seen_is_reported(hook):
    result = with_torch(count, training, COMPILE_TIME, hook)
    assert result["count"] == FORWARD
    assert [name.partition(":")[0] for name in result["missing_hooks"]] == [
        "torch._dynamo.callback"
    ]


def test_work_that_cannot_be_seen_is_absent_and_not_zero():
    result = with_torch(count, recompiling, COMPILE_TIME, "BREAK_HOOK", "RECOMPILE_HOOK")
    assert not result["work"].keys() & {"graph_breaks", "recompiles"}
    assert len(result["missing_hooks"]) == 2


def hooks_around_a_crash():
    import torch

    from drcompile.worker import torch_adapter

    def hooks():
        names = [name for name in vars(torch_adapter) if name.endswith(("_HOOK", "_SWITCH"))]
        return [getattr(*torch_adapter.find_hook(getattr(torch_adapter, name))) for name in names]

    before = hooks()
    with pytest.raises(torch._dynamo.exc.Unsupported):
        count(lambda *_: lambda: torch.compile(two_frames, fullgraph=True)(torch.ones(1)))
    return hooks() == before


def test_hooks_are_removed_even_after_a_crash():
    assert with_torch(hooks_around_a_crash)


def waits_during_warm_up(folder):
    from torch._inductor.async_compile import AsyncCompile

    declared = Benchmark("x", WHOLE_CALL, list, lambda: list, None, "x.py", 1, None, True)
    with mock.patch.object(AsyncCompile, "_ready_future") as ready, mock.patch("gc.collect"):
        run(declared, warm_up(declared, folder, lambda: None), declared.warm_up)
    return ready.result.call_count


def test_a_warm_up_waits_for_inductors_compile_workers(tmp_path):
    assert with_torch(waits_during_warm_up, str(tmp_path)) == 1
