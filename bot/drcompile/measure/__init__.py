"""Preparing commits, running their benchmarks and counting instructions."""
