"""Finding the benchmarks, and choosing which to run."""
