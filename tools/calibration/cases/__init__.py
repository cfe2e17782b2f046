"""The pull requests that calibration measures, and their benchmarks."""
