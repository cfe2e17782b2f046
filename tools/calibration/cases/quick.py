"""One quick benchmark for each part of the compiler. Small ones are the noisiest."""

from collections.abc import Callable

import torch

from drcompile import benchmark

Call = Callable[[], object]


@benchmark(warmup={"layers": 2}, scale="layers")
def dynamo(layers: int = 20) -> Call:
    blocks = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()) for _ in range(layers)]
    model = torch.compile(torch.nn.Sequential(*blocks), backend="eager", fullgraph=True)
    return lambda: model(torch.ones(8))


@benchmark(warmup={"layers": 2}, scale="layers")
def autograd(layers: int = 12) -> Call:
    weights = [torch.ones(8, 8, requires_grad=True) for _ in range(layers)]

    def network(x: torch.Tensor) -> torch.Tensor:
        for weight in weights:
            x = (x @ weight).sin().sin()
        return x

    compiled = torch.compile(network, backend="aot_eager_decomp_partition", fullgraph=True)
    return lambda: compiled(torch.ones(8, 8))


@benchmark(warmup={"steps": 2}, scale="steps")
def shapes(steps: int = 12) -> Call:
    def grow(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        for _ in range(steps):
            x = torch.cat([x, y])
            x = x.view(x.shape[0], -1)[1:] + 1
        return x

    compiled = torch.compile(grow, backend="eager", fullgraph=True, dynamic=True)
    return lambda: compiled(torch.ones(5, 4), torch.ones(7, 4))


@benchmark(warmup={"steps": 2}, scale="steps")
def inductor(steps: int = 12) -> Call:
    def mix(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        for _ in range(steps):
            x = (x + y).sin() * y
        return x

    compiled = torch.compile(mix, fullgraph=True)
    return lambda: compiled(torch.ones(64), torch.ones(64))
