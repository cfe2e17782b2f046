"""Reasoning about integers and floats whose values are not known while compiling."""

import os
import shutil

import torch

from drcompile import benchmark

TERMS, PIECES = 200, 20
filled_caches = {}


def from_cache(function, inputs_for, size, full_size):
    """PyTorch's figure is the least of five compiles that share Inductor's cache, so a hit.

    Filling the cache costs more than a hit, so the warm-up does it, and each sample takes a copy.
    The warm-up's own hit stays small: after a full one, `symint_sum_loop` counts 40% more, since
    SymPy then compares symbols that are equal but not identical. Any other size, as `scale` asks
    for, is compiled here, so that it is a hit too.
    """
    torch._dynamo.config.capture_scalar_outputs = True
    folder = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    filled = filled_caches.get(function.__code__, "")
    if os.path.isdir(filled):
        if filled != folder:
            shutil.copytree(filled, folder, dirs_exist_ok=True)
        missing = {size} - {full_size}
    else:
        filled_caches[function.__code__] = folder
        missing = {size, full_size}
    for each in sorted(missing):
        torch.compile(function, fullgraph=True)(*inputs_for(each))
        torch.compiler.reset()
    inputs = inputs_for(size)
    return lambda: torch.compile(function, fullgraph=True)(*inputs)


def digits(count):
    torch.manual_seed(0)
    return (torch.randint(10, (count,)),)


@benchmark(warmup={"terms": 3}, scale="terms", cost=55)
def symint_sum(terms=TERMS):
    return from_cache(lambda values: torch.tensor(sum(values.tolist())), digits, terms, TERMS)


@benchmark(warmup={"terms": 3}, scale="terms", cost=65)
def symint_sum_loop(terms=TERMS):
    def add_up(values):
        total = 0
        for value in values.tolist():
            total += value
        return torch.tensor(total)

    return from_cache(add_up, digits, terms, TERMS)


@benchmark(warmup={"pieces": 2}, scale="pieces", cost=35)
def update_hint_regression(pieces=PIECES):
    def cut(vector, lengths):
        sizes = lengths.tolist()
        for size in sizes:
            torch._check(size >= 0)
            torch._check(size <= 20)
        return vector.split(sizes)

    def vector_and_lengths(count):
        (lengths,) = digits(count)
        return torch.ones(int(lengths.sum())), lengths

    return from_cache(cut, vector_and_lengths, pieces, PIECES)


class HalfTheSum(torch.nn.Module):
    def forward(self, scalars):
        return sum(scalar.item() for scalar in scalars) // 2


# A full warm-up: SymPy keeps what it learns of each symbol.
@benchmark(scale="terms", cost=30)
def sum_floordiv_regression(terms=100):
    model, scalars = HalfTheSum(), [torch.tensor(2 + term) for term in range(terms)]
    return lambda: torch.export.export(model, (scalars,), strict=True)


@benchmark(cost=40)
def float_args():
    """A float argument that keeps changing must not keep recompiling."""
    shift, x = torch.compile(lambda x, amount: x + amount), torch.arange(3)
    return lambda: [shift(x, 2.5 * step) for step in range(8)]
