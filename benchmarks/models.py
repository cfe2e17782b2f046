"""What a model meets in use: training, a new batch size, a second start, and its guards."""

import torch
from torch import nn

from drcompile import benchmark


def transformer_block():
    return nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)


def perceptron(layers):
    parts = [(nn.Linear(32, 32), nn.LayerNorm(32), nn.GELU()) for _ in range(layers)]
    return nn.Sequential(*(module for part in parts for module in part))


@benchmark(cost=150)
def transformer_block_training():
    """The backward graph is compiled when it first runs, and that counts too."""
    model, x = torch.compile(transformer_block()), torch.randn(2, 8, 32)
    return lambda: model(x).sum().backward()


@benchmark(warmup={"layers": 1}, scale="layers", cost=80)
def dynamic_shape_recompile(layers=4):
    """Only the second compile counts, in which the batch size becomes symbolic."""
    model = torch.compile(perceptron(layers).requires_grad_(False))
    model(torch.randn(4, 32))
    x = torch.randn(6, 32)
    return lambda: model(x)


@benchmark(warmup={"layers": 1}, scale="layers", cost=60)
def warm_cache_compile(layers=4):
    model, x = perceptron(layers).requires_grad_(False), torch.randn(4, 32)
    torch.compile(model)(x)
    torch.compiler.reset()
    return lambda: torch.compile(model)(x)


@benchmark(
    variants={"static": {"dynamic": False}, "dynamic": {"dynamic": True}},
    warmup={"blocks": 1},
    scale="blocks",
    metric="guard_instruction_count",
    cost=25,
)
def guards_transformer(dynamic, blocks=4):
    model, x = nn.Sequential(*(transformer_block() for _ in range(blocks))), torch.randn(2, 8, 32)
    return lambda: torch.compile(model, backend="eager", dynamic=dynamic)(x)
