"""PyTorch's CSV files and log lines, for `drcompile check` and `drcompile run --csv`."""
