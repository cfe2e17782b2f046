"""Inlining plain functions."""

import torch
from torch import nn

from drcompile import benchmark


# Written out: closures made in a loop would share one code object, which Dynamo analyses once.
def depth_1(x):
    return x + 1


def depth_2(x):
    return depth_1(x)


def depth_3(x):
    return depth_2(x)


def depth_4(x):
    return depth_3(x)


def depth_5(x):
    return depth_4(x)


def depth_6(x):
    return depth_5(x)


def depth_7(x):
    return depth_6(x)


def depth_8(x):
    return depth_7(x)


def depth_9(x):
    return depth_8(x)


def depth_10(x):
    return depth_9(x)


class DeepCalls(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, x):
        for _ in range(self.calls):
            x = depth_10(x)
        return x


@benchmark(name="basic_InlineMod_eager", warmup={"calls": 2}, scale="calls", cost=50)
def deep_calls(calls=1000):
    model, x = DeepCalls(calls), torch.ones(10)
    return lambda: torch.compile(model, backend="eager", dynamic=False)(x)
