"""AOTAutograd: tracing the joint graph, tensor subclasses, and the partitioner."""

import torch

from drcompile import benchmark

compile_through_aot = torch.compile(backend="aot_eager_decomp_partition", fullgraph=True)


@benchmark(
    variants={
        "inference_nosubclass_cpu": {"training": False, "subclass": False},
        "training_nosubclass_cpu": {"training": True, "subclass": False},
    },
    warmup={"inputs": 2},
    scale="inputs",
    cost=25,
)
@benchmark(
    variants={
        "inference_subclass_cpu": {"training": False, "subclass": True},
        "training_subclass_cpu": {"training": True, "subclass": True},
    },
    warmup={"inputs": 2},
    scale="inputs",
    cost=50,
)
def aotdispatcher(training, subclass, inputs=100):
    tensors = [torch.ones(100, requires_grad=training) for _ in range(inputs)]
    if subclass:
        from torch.testing._internal.two_tensor import TwoTensor

        tensors = [
            TwoTensor(each, each.detach().clone().requires_grad_(training)) for each in tensors
        ]

    @compile_through_aot
    def double_each(*args):
        return [torch.add(each, each) for each in args]

    return lambda: double_each(*tensors)


@benchmark(warmup={"layers": 2}, scale="layers", cost=55)
def aotdispatcher_partitioner_cpu(layers=100):
    weights = [torch.ones(16, 16, requires_grad=True) for _ in range(layers)]
    start = torch.ones(16, 16)

    @compile_through_aot
    def chain(x, *matrices):
        for matrix in matrices:
            x = torch.matmul(matrix, x).sin().sin()
        return x

    return lambda: chain(start, *weights)


@benchmark(cost=30)
def aotdispatcher_partitioner_cpu2():
    """Many chains of uses that run side by side."""
    start = torch.ones(4, 4, requires_grad=True)

    @compile_through_aot
    def braid(x):
        strands = [x + offset for offset in range(16)]
        strands = [x + strand for strand in strands]
        for at in range(12):
            strands[at] = strands[at].sin().mul(strands[at])
            for later in (at + 1, at + 2, at + 3):
                strands[later] -= strands[at]
        return sum(strands)

    return lambda: braid(start)
