"""Reasoning about integers and floats whose values are not known while compiling."""

import os
import shutil

import torch

from drcompile import benchmark

filled_caches = {}


def from_cache(function, *inputs):
    """PyTorch's figure is the least of five compiles that share Inductor's cache, so a hit.

    Filling the cache is dearer than the hit, so the warm-up does it, and each sample takes a copy.
    """
    torch._dynamo.config.capture_scalar_outputs = True
    key = function.__code__, *(each.shape for each in inputs)
    filled = filled_caches.get(key)
    if filled and os.path.isdir(filled):
        shutil.copytree(filled, os.environ["TORCHINDUCTOR_CACHE_DIR"], dirs_exist_ok=True)
    else:
        torch.compile(function, fullgraph=True)(*inputs)
        torch.compiler.reset()
        filled_caches[key] = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    return lambda: torch.compile(function, fullgraph=True)(*inputs)


def digits(count):
    torch.manual_seed(0)
    return torch.randint(10, (count,))


@benchmark(cost=55)
def symint_sum():
    return from_cache(lambda values: torch.tensor(sum(values.tolist())), digits(200))


@benchmark(cost=65)
def symint_sum_loop():
    def add_up(values):
        total = 0
        for value in values.tolist():
            total += value
        return torch.tensor(total)

    return from_cache(add_up, digits(200))


@benchmark(cost=35)
def update_hint_regression():
    def cut(vector, lengths):
        sizes = lengths.tolist()
        for size in sizes:
            torch._check(size >= 0)
            torch._check(size <= 20)
        return vector.split(sizes)

    lengths = digits(20)
    return from_cache(cut, torch.ones(int(lengths.sum())), lengths)


class HalfTheSum(torch.nn.Module):
    def forward(self, scalars):
        return sum(scalar.item() for scalar in scalars) // 2


# No smaller warm-up would do: SymPy keeps what it learns of each symbol.
@benchmark(cost=30)
def sum_floordiv_regression():
    model, scalars = HalfTheSum(), [torch.tensor(value) for value in range(2, 102)]
    return lambda: torch.export.export(model, (scalars,), strict=True)


@benchmark(cost=40)
def float_args():
    """A float argument that keeps changing must not keep recompiling."""
    shift, x = torch.compile(lambda x, amount: x + amount), torch.arange(3)
    return lambda: [shift(x, 2.5 * step) for step in range(8)]
