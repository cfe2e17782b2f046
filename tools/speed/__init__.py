"""Speed and memory, as ratios from one run. See docs/internals/speed.md."""
