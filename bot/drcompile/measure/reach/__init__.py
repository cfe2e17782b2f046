"""Probing both sides, to find the benchmarks that a change can affect."""
