"""The first compile of a process, with and without another process's caches on disk."""

import torch
from torch import nn

from drcompile import benchmark


@benchmark(name="cold_first_compile", warmup=False, cost=150)
@benchmark(name="warm_restart", restart=True, cost=150)
def first_compile():
    """Lazy imports and first-use tables count here, which a warm-up hides from other benchmarks."""
    model = nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 8))
    model, x = model.requires_grad_(False), torch.randn(4, 32)
    return lambda: torch.compile(model)(x)
