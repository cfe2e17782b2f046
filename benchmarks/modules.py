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


@benchmark(
    name="basic_modules_ListOfLinears",
    variants={"eager": {"backend": "eager"}, "inductor": {"backend": "inductor"}},
    warmup={"layers": 2},
)
def list_of_linears(backend, layers=20):
    torch.set_float32_matmul_precision("high")
    model, x = ListOfLinears(layers), torch.ones(10)
    return lambda: torch.compile(model, backend=backend, dynamic=False)(x)
