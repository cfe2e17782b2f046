"""The overhead that each graph pays, however small it is."""

import torch
from torch import nn

from drcompile import benchmark


@torch.compiler.disable
def inspect(x):
    return x


class Interrupted(nn.Module):
    def __init__(self):
        super().__init__()
        # No two of one shape, so that no graph is served from the cache.
        self.layers = nn.ModuleList(nn.Linear(width, width + 1) for width in range(8, 21))

    def forward(self, x):
        # Written out: Dynamo gives up on a function that breaks inside a loop.
        x = inspect(self.layers[0](x))
        x = inspect(self.layers[1](x))
        x = inspect(self.layers[2](x))
        x = inspect(self.layers[3](x))
        x = inspect(self.layers[4](x))
        x = inspect(self.layers[5](x))
        x = inspect(self.layers[6](x))
        x = inspect(self.layers[7](x))
        x = inspect(self.layers[8](x))
        x = inspect(self.layers[9](x))
        x = inspect(self.layers[10](x))
        x = inspect(self.layers[11](x))
        return self.layers[12](x)


@benchmark(cost=60)
def many_graph_breaks():
    model, x = Interrupted(), torch.ones(4, 8)
    return lambda: torch.compile(model)(x)
