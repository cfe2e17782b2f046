"""Many small modules: tracing them when nested, and checking their guards when in a row."""

import torch
from torch import nn

from drcompile import benchmark


class Shell(nn.Module):
    """A linear layer around `depth` more, so that each attribute's path is longer than the last."""

    def __init__(self, depth):
        super().__init__()
        self.depth, self.layer = depth, nn.Linear(10, 10)
        self.inner = Shell(depth - 1) if depth else None

    def forward(self, x):
        return self.layer(self.inner(x) if self.depth > 0 else x)


@benchmark(name="basic_DeepNestedModule_depth40_eager", warmup={"depth": 2}, scale="depth", cost=15)
def deep_nesting(depth=40):
    torch.set_float32_matmul_precision("high")
    model, x = Shell(depth), torch.ones(1, 10)
    return lambda: torch.compile(model, backend="eager", dynamic=False)(x)


class Options:
    def __init__(self):
        self.nudge = True


class Affine(nn.Module):
    """Needs guards on two floats, on a buffer, and on its options being those of other layers."""

    def __init__(self, gain, options):
        super().__init__()
        self.gain, self.epsilon, self.options = gain, 1e-6, options
        self.offset = nn.Buffer(torch.randn(64))

    def forward(self, x):
        nudged = x + self.epsilon if self.options.nudge else x
        return nudged * self.gain + self.offset


class Stack(nn.Module):
    def __init__(self, layers):
        super().__init__()
        options = Options()
        self.stages = nn.ModuleList(Affine(0.5 + at / 1000, options) for at in range(layers))

    def forward(self, x):
        for stage in self.stages:
            x = stage(x)
        return x


GUARDS = {"metric": "guard_instruction_count", "warmup": {"layers": 2}, "scale": "layers"}


@benchmark(**GUARDS, cost=15)
@benchmark(**GUARDS, variants={"dynamic": {"dynamic": True}}, cost=25)
def nn_module_guard_eval(dynamic=False, layers=20):
    # With dynamic shapes, a view also gets guards that relate its sizes to those of its base.
    model, view = Stack(layers), torch.randn(128, 64)[:64]
    return lambda: torch.compile(model, backend="eager", dynamic=dynamic, fullgraph=True)(view)
