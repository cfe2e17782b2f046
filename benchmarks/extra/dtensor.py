"""What DTensor adds to one eager operation. Nothing here is compiled."""

import functools

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from drcompile import benchmark

RANKS = 256


def ones(device, placement=None, side=10, requires_grad=False):
    """A square DTensor, as the first rank of a group that never communicates sees it."""
    if not distributed.is_initialized():
        # Importing this module is what registers the backend.
        from torch.testing._internal.distributed.fake_pg import FakeStore

        distributed.init_process_group("fake", rank=0, world_size=RANKS, store=FakeStore())
    local = torch.ones(side, side, device=device, requires_grad=requires_grad)
    return DTensor.from_local(local, mesh_of(device), [placement or Replicate()])


@functools.cache
def mesh_of(device):
    # One mesh for all operands: DTensor compares equal meshes more slowly than identical ones.
    return init_device_mesh(device, (RANKS,))


def warmed(call):
    """Repeat the call, since a first one would mostly count the filling of caches."""
    for _ in range(10):
        call()
    return call


# These only handle metadata, so they need no device.
on_meta = benchmark(metric="instruction_count", cost=10)
on_gpu = benchmark(metric="instruction_count", requires="cuda", cost=80)


@on_meta
def dtensor_dispatch_detach():
    x = ones("meta")
    return warmed(lambda: x.detach())


@on_meta
def dtensor_dispatch_to_from_local():
    x, mesh = ones("meta"), mesh_of("meta")
    return warmed(lambda: DTensor.from_local(x.to_local(), mesh, [Replicate()]))


@on_meta
def dtensor_dispatch_view():
    x = ones("meta")
    return warmed(lambda: x.view(100))


@on_meta
def dtensor_dispatch_custom_handler():
    """An operation that has its own handler, and so skips sharding propagation."""
    x, y = ones("meta"), ones("meta")
    return warmed(lambda: torch.ops.aten.is_same_size(x, y))


@on_gpu
def dtensor_dispatch_collectives(device="cuda"):
    """A local split, an all-to-all, an all-gather, an all-reduce and a reduce-scatter."""
    whole, summand = ones(device), ones(device, Partial())

    def move_around():
        x = whole
        for placement in (Shard(0), Shard(1), Replicate()):
            x = x.redistribute(placements=[placement])
        for placement in (Replicate(), Shard(0)):
            summand.redistribute(placements=[placement])

    return warmed(move_around)


@on_gpu
def dtensor_dispatch_add_backward(device="cuda"):
    x, y = (ones(device, side=512, requires_grad=True) for _ in range(2))
    return warmed(lambda: (x + y).sum().backward())


@on_gpu
def dtensor_dispatch_inplace(device="cuda"):
    x, y = ones(device), ones(device)
    return warmed(lambda: x.add_(y))


@on_gpu
def dtensor_dispatch_random(device="cuda"):
    x = ones(device)
    return warmed(lambda: x.uniform_())
