"""Tracing through `nn.Module`s."""

import torch
from torch import nn

from drcompile import benchmark


class ListOfLinears(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(10, 10) for _ in range(layers))

    def forward(self, x):
        for step, layer in enumerate(self.layers):
            x = self.layers[step // 2](x) + layer(x)
        return x


@benchmark(name="basic_modules_ListOfLinears_eager", warmup={"layers": 2}, scale="layers", cost=12)
@benchmark(
    name="basic_modules_ListOfLinears",
    variants={"inductor": {"backend": "inductor"}},
    warmup={"layers": 2},
    scale="layers",
    cost=110,
)
@benchmark(
    name="basic_modules_ListOfLinears_inductor",
    variants={
        "gpu": {"backend": "inductor", "device": "cuda"},
        "gpu_force_shape_pad": {"backend": "inductor", "device": "cuda", "pad": True},
    },
    warmup={"layers": 2},
    scale="layers",
    requires="cuda",
    cost=200,
)
def list_of_linears(backend="eager", device="cpu", pad=False, layers=20):
    torch.set_float32_matmul_precision("high")
    model, x = ListOfLinears(layers).to(device), torch.ones(10, device=device)
    options = {"force_shape_pad": True} if pad else None
    return lambda: torch.compile(model, backend=backend, dynamic=False, options=options)(x)


class Tree(nn.Module):
    def __init__(self, depth, width=4):
        super().__init__()
        self.before, self.after = nn.ReLU(), nn.ReLU()
        branches = (Tree(depth - 1) if depth else nn.ReLU() for _ in range(width))
        self.branches = nn.Sequential(*branches)
        self.offset = 2

    def forward(self, x):
        x = self.before(x)
        x = x + self.branches(x)
        return x + self.after(x) + self.offset


@benchmark(name="basic_NestedModule_eager", warmup={"depth": 1}, scale="subtrees", cost=40)
def nested_modules(depth=3, subtrees=4):
    """The size is the width of the root alone, since the cost is exponential in the depth."""
    model, x = Tree(depth, subtrees), torch.ones(10)
    return lambda: torch.compile(model, backend="eager", dynamic=False)(x)
