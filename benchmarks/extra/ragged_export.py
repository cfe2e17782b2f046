"""A non-strict export with hundreds of sizes that are not known while tracing."""

import contextlib
import functools
import operator

import torch
from torch.fx import config as fx_config
from torch.fx.experimental import _config as symbolic_config

from drcompile import benchmark

SHORTCUTS = [
    (symbolic_config, "aggressive_guard_free_semantics", 2),  # Skips range analysis.
    (fx_config, "do_not_emit_stack_traces", True),
]


@contextlib.contextmanager
def shortcuts():
    """Turn on the settings that speed up such an export, as far as this torch has them."""
    with contextlib.ExitStack() as stack:
        for config, setting, value in SHORTCUTS:
            if hasattr(config, setting):
                stack.callback(setattr, config, setting, getattr(config, setting))
                setattr(config, setting, value)
        yield


def reverse_rows(values, lengths):
    sizes = []
    for length in lengths.long().unbind():
        sizes.append(length.item())
        torch._check(sizes[-1] >= 0)
    # Unused, but tracing this chain of additions is part of PyTorch's workload.
    functools.reduce(operator.add, sizes)
    return torch.cat([row.flip(0) for row in values.split(sizes)])


class ReverseEach(torch.nn.Module):
    def forward(self, batches):
        return [reverse_rows(*batch) for batch in batches]


# A tenth of PyTorch's 40 batches, which take about the whole default `timeout` under Valgrind.
@benchmark(
    name="unbind_split_flip_cat_iter4_batch128",
    metric="instruction_count",
    warmup={"batches": 1, "rows": 4},
    scale="batches",
    cost=130,
)
def ragged_export(batches=4, rows=128):
    torch.manual_seed(0)
    lengths = [torch.randint(1, 10, (rows,)) for _ in range(batches)]
    inputs = [(torch.arange(int(each.sum())), each) for each in lengths]

    def export():
        with shortcuts():
            return torch.export.export(ReverseEach(), (inputs,), strict=False)

    return export
