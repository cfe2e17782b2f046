"""Long graphs, unrolled from Python loops."""

import torch

from drcompile import benchmark


@benchmark(
    variants={
        "eager": {"backend": "eager"},
        "eager_dynamic": {"backend": "eager", "dynamic": True},
    },
    warmup={"steps": 6},
    scale="steps",
    cost=30,
)
@benchmark(name="add_loop_inductor", warmup={"steps": 6}, scale="steps", cost=170)
@benchmark(
    name="add_loop_inductor",
    variants={"gpu": {"device": "cuda"}, "dynamic_gpu": {"device": "cuda", "dynamic": True}},
    warmup={"steps": 6},
    scale="steps",
    requires="cuda",
    cost=300,
)
def add_loop(backend="inductor", device="cpu", dynamic=False, steps=1000):
    inputs = torch.ones(1000, device=device), torch.ones(1000, device=device)

    @torch.compile(backend=backend, dynamic=dynamic, fullgraph=True)
    def cycle(a, b):
        x = a.clone()
        for step in range(steps):
            if step % 3 == 0:
                x = x + b
            elif step % 3 == 1:
                x = x + 8 * b
            else:
                x = x.sin()
        return x

    return lambda: cycle(*inputs)


@benchmark(
    variants={"inductor_gpu": {"dynamic": False}, "inductor_dynamic_gpu": {"dynamic": True}},
    warmup={"products": 2},
    scale="products",
    requires="cuda",
    cost=200,
)
def mm_loop(dynamic, device="cuda", products=201):
    inputs = torch.ones(10, 10, device=device), torch.ones(10, 10, device=device)

    @torch.compile(dynamic=dynamic, fullgraph=True, options={"max_autotune": True})
    def power(x, matrix):
        for _ in range(products):
            x = torch.mm(x, matrix)
        return x

    return lambda: power(*inputs)
