"""What every user of torch.compile pays before the first graph."""

import importlib

from drcompile import benchmark


@benchmark(metric="instruction_count", warmup=False, cost=60)
def import_torch_dynamo():
    """With torch itself, so that work moved from one import to the other is no gain."""
    return lambda: importlib.import_module("torch._dynamo")
