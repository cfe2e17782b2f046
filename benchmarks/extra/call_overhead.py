"""What each call pays around a function that does next to nothing."""

import torch

from drcompile import benchmark

WARM_CALLS = 10
MODES = {
    "": {},
    "_inference_mode": {"inference": True},
    "_requires_grad": {"requires_grad": True},
    "_requires_grad_backward": {"requires_grad": True, "backward": True},
}


def warmed(call):
    """Repeat the call, since a first one would compile, or mostly count the filling of caches."""
    for _ in range(WARM_CALLS):
        call()
    return call


@benchmark(
    variants={"eager_cpu": {"backend": "eager", "device": "cpu"}},
    metric="instruction_count",
    cost=10,
)
@benchmark(
    variants={
        f"inductor{mode}{shapes}": {**arguments, "dynamic": bool(shapes)}
        for mode, arguments in MODES.items()
        for shapes in ("", "_dynamic")
    },
    metric="instruction_count",
    requires="cuda",
    cost=150,
)
def runtime_overhead(
    backend="inductor",
    device="cuda",
    dynamic=False,
    requires_grad=False,
    inference=False,
    backward=False,
):
    increment = torch.compile(lambda x: x + 1, backend=backend, dynamic=dynamic, fullgraph=True)
    x = torch.ones(2, device=device, requires_grad=requires_grad)
    if backward:
        # A loss can be differentiated only once, so each call takes one of its own.
        losses = iter([increment(x).sum() for _ in range(2 * WARM_CALLS)])
        return warmed(lambda: next(losses).backward())

    def infer():
        with torch.inference_mode():
            increment(x)

    return warmed(infer if inference else lambda: increment(x))


@benchmark(name="disable_overhead", metric="instruction_count", cost=8)
@benchmark(variants={"dynamo_overhead": {"lazy": True}}, metric="instruction_count", cost=8)
def disable(lazy=False):
    """The lazy form is torch's own, for code such as optimizers that must not import Dynamo."""
    wrap = torch._disable_dynamo if lazy else torch._dynamo.disable
    identity, x = wrap(lambda x: x), torch.ones(1)
    return warmed(lambda: identity(x))


@benchmark(metric="instruction_count", requires="cuda", cost=80)
def autograd_function_apply_13_in_2_out_no_save(device="cuda"):
    inputs = [torch.empty(0, device=device, requires_grad=True) for _ in range(13)]
    # Made in advance, so that no allocation on the device is counted.
    outputs = torch.empty(0, device=device), torch.empty(0, device=device)

    class Constant(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            return outputs

    return warmed(lambda: Constant.apply(*inputs))
