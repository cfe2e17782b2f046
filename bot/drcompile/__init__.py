"""Dr. Compile: a merge gate for compile time. `benchmark` is the whole Python API."""

from drcompile.worker.collect.decorator import benchmark

__all__ = ["benchmark"]
