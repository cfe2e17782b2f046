"""Decides which benchmarks a change can affect, from the diff and the probes. No I/O."""
