"""The instruction counters, and the C code behind them."""
