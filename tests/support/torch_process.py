"""One process that has imported torch, shared by tests, so that pytest's own never does."""

import atexit
import functools
import multiprocessing
import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor

from drcompile.config import Settings
from drcompile.measure.environment.interpreter import pinned_variables


def with_torch(function, *args):
    """Call a module-level function in that process, on a Dynamo that has been reset."""
    return _pool().submit(_call, function, *args).result(timeout=600)


@functools.cache
def _pool():
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_start)
    atexit.register(pool.shutdown)
    return pool


def _start():
    os.environ.update(pinned_variables(Settings()), TORCHINDUCTOR_VEC_ISA_OK="1")
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    warnings.simplefilter("ignore")
    from torch._inductor.async_compile import AsyncCompile

    # The C++ compiler is not counted, and would take most of the time.
    AsyncCompile.cpp_pybinding = lambda *source: lambda *buffers: None


def _call(function, *args):
    from drcompile.worker import torch_adapter

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
        try:
            return function(*args)
        finally:
            torch_adapter.reset()
